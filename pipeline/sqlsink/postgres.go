package sqlsink

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/changesync/changesync/pipeline"
	"github.com/changesync/changesync/relations"
)

func postgres() *dialect {
	return &dialect{
		quoteMark: `"`,
		types: map[relations.Type]string{
			idType: "bytea", relations.Text: "text", relations.Int: "bigint", relations.Float: "double precision",
			relations.Bool: "boolean", relations.Bytes: "bytea", relations.Time: "timestamp with time zone", relations.JSON: "jsonb",
		},
		// Nothing is set beyond the transaction, so a pooler may stand between.
		begin: fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL lock_timeout = %d",
			frozenTimeout.Milliseconds(), lockTimeout.Milliseconds()),
		probe:      probePostgres,
		forUpdate:  " FOR UPDATE",
		forShare:   " FOR SHARE",
		lockSchema: "SELECT pg_advisory_xact_lock(hashtext('changesync_schema'))",
		columnsQuery: `SELECT a.attname, format_type(a.atttypid, a.atttypmod)
			FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.relname = $1 AND n.nspname = current_schema() AND a.attnum > 0 AND NOT a.attisdropped`,
		triggersQuery: `SELECT lower(c.relname), t.tgname FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
			JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = current_schema() AND NOT t.tgisinternal`,
		uptimeQuery: "SELECT 'uptime', extract(epoch FROM clock_timestamp() - pg_postmaster_start_time())::float8",
		readTime:    "%s",
		maxRows:     10_000,
		maxParams:   1 << 30,
		exactNames:  true,
		arrays:      true,
		create:      createThenIndex(func(*dialect, string, string) string { return "" }), // the server names it
		onConflict:  excluded,
		classify:    classifyPostgres,
		explain: func(err error) string {
			// An integrity violation names its constraint. Others may quote a value.
			state := sqlState(err)
			if state > "23000" && state < "24000" {
				return err.Error()
			}
			return "SQLSTATE " + state + ", whose message is in the server's log"
		},
	}
}

// probePostgres refuses an encoding in which UTF-8 would be stored as other text.
// SQL_ASCII converts nothing.
func probePostgres(c conn, _ *dialect) error {
	wrong, err := c.pairs(`SELECT name, setting FROM pg_settings
		WHERE name IN ('server_encoding', 'client_encoding') AND setting NOT IN ('UTF8', 'SQL_ASCII')`)
	if len(wrong) > 0 {
		return fmt.Errorf("%w: the encoding is %s, but must be UTF8", pipeline.ErrUnusable, cmp.Or(wrong["server_encoding"], wrong["client_encoding"]))
	}
	return err
}

func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) && len(coded.SQLState()) == 5 {
		return coded.SQLState()
	}
	return ""
}

func classifyPostgres(err error) class {
	state := sqlState(err)
	switch state {
	case "40001", "40P01", "55P03": // serialization, deadlock, lock timeout
		return contended
	case "", "42P01", "42703": // no answer; a table or column is gone
		return broken
	case "57014": // statement_timeout
		return passing
	}
	switch state[:2] {
	case "08", "25", "28", "3D", "57": // connection, read-only or timed out, login, database gone, shutdown
		return broken
	case "42", "3F": // privilege or syntax, schema
		return hopeless
	case "0A", "26", "40", "53", "55", "58", "72", "F0", "HV", "XX": // the server's own troubles
		return passing
	}
	return badData // classes 21 to 23, 27, 44 and 54, and whatever a trigger raises
}

func dollar(n int) string { return "$" + strconv.Itoa(n) }

// unnest binds one value for each column. The statement is then the same for any
// number of rows, and far from the limit of 65,535 parameters. Ids go end to end in
// one bytea, as the server would spend a fifth of its time parsing them. In a select
// list the functions run in step; in FROM each would fill a table first.
func (p *params) unnest(columns []column, cells []any) string {
	var selected []string
	rows := len(cells) / len(columns)
	for c, column := range columns {
		value := func(r int) any { return cells[r*len(columns)+c] }
		switch {
		case column.typ == idType && value(0) == nil: // an unfiltered table's checksum
			selected = append(selected, "NULL::bytea")
		case column.typ == idType:
			ids := make([]byte, 0, 16*rows)
			for r := range rows {
				ids = append(ids, value(r).([]byte)...)
			}
			selected = append(selected, "substr("+p.add(ids)+"::bytea, generate_series(1, "+p.add(int64(len(ids)))+"::int, 16), 16)")
		default:
			selected = append(selected, "unnest("+p.array(column.typ, rows, value)+")")
		}
	}
	return "SELECT " + strings.Join(selected, ", ")
}

// array binds values in PostgreSQL's text form for arrays, which every driver can
// send.
func (p *params) array(typ relations.Type, n int, value func(int) any) string {
	p.text = append(p.text[:0], '{')
	for i := range n {
		p.text = append(appendElement(p.text, value(i)), ',')
	}
	p.text[len(p.text)-1] = '}'
	return p.add(string(p.text)) + "::" + p.types[typ] + "[]"
}

func appendElement(b []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		b = append(b, '"')
		start := 0
		for i := range len(v) {
			if v[i] == '"' || v[i] == '\\' {
				b, start = append(append(b, v[start:i]...), '\\'), i
			}
		}
		return append(append(b, v[start:]...), '"')
	case []byte:
		return hex.AppendEncode(append(b, `\\x`...), v)
	case int64:
		return strconv.AppendInt(b, v, 10)
	case float64:
		return strconv.AppendFloat(b, v, 'g', -1, 64)
	case bool:
		return strconv.AppendBool(b, v)
	case time.Time:
		if v.Year() < 1 { // there is no year 0
			return fmt.Appendf(b, "%04d%s+00 BC", 1-v.Year(), v.Format(strings.TrimPrefix(timeLayout, "2006")))
		}
		return append(v.AppendFormat(b, timeLayout), "+00"...)
	}
	return append(b, "NULL"...)
}
