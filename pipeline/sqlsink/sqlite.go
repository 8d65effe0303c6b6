package sqlsink

import (
	"errors"
	"strings"

	"github.com/changesync/changesync/relations"
)

// SQLite's result codes. The low byte of an extended code is its primary code.
const (
	sqliteError, sqlitePerm, sqliteBusy, sqliteLocked = 1, 3, 5, 6
	sqliteReadOnly, sqliteCorrupt, sqliteTooBig       = 8, 11, 18
	sqliteConstraint, sqliteMismatch, sqliteNotADB    = 19, 20, 26
	sqliteConstraintTrigger                           = 1811
)

func sqlite() *dialect {
	return &dialect{
		// A name in double quotes that is no column would be read as a string.
		quoteMark: "`",
		types: map[relations.Type]string{
			idType: "blob", relations.Text: "text", relations.Int: "integer", relations.Float: "real",
			relations.Bool: "integer", relations.Bytes: "blob", relations.Time: "text", relations.JSON: "text",
		},
		enter:         "PRAGMA busy_timeout = 2000",
		begin:         "BEGIN IMMEDIATE",
		columnsQuery:  "SELECT name, type FROM pragma_table_info(?)",
		triggersQuery: "SELECT lower(tbl_name), name FROM sqlite_master WHERE type = 'trigger'",
		readTime:      "%s",
		maxRows:       50,
		maxParams:     32766,
		embedded:      true,
		// Any error ends the transaction, so a statement needs no journal of its own.
		// The clause would override those in a trigger.
		insertNew: "INSERT OR FAIL",
		// With a write-ahead log, readers and the writer do not block each other.
		prepare:    "PRAGMA journal_mode = WAL",
		create:     createThenIndex(func(d *dialect, table, index string) string { return d.quote(table + "(" + index + ")") }),
		onConflict: excluded,
		classify: func(err error) class {
			switch code := sqliteCode(err); code & 0xff {
			case sqliteBusy, sqliteLocked:
				return contended
			case sqliteConstraint, sqliteTooBig, sqliteMismatch:
				return badData
			case sqlitePerm, sqliteReadOnly, sqliteCorrupt, sqliteNotADB:
				return hopeless
			case 0, sqliteError: // which includes a missing table
				return broken
			}
			return passing
		},
		explain: func(err error) string {
			if sqliteCode(err) == sqliteConstraintTrigger {
				return "a trigger raised an error"
			}
			return strings.TrimPrefix(err.Error(), "constraint failed: ")
		},
	}
}

func sqliteCode(err error) int {
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		return coded.Code()
	}
	return 0
}
