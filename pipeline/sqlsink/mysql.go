package sqlsink

import (
	"database/sql"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/changesync/changesync/relations"
)

func mysql() *dialect {
	const text = "longtext collate utf8mb4_bin" // under which tier and TIER differ
	return &dialect{
		quoteMark: "`",
		types: map[relations.Type]string{
			idType: "binary(16)", relations.Text: text, relations.Int: "bigint", relations.Float: "double",
			relations.Bool: "tinyint", relations.Bytes: "longblob", relations.Time: "datetime(6)",
			// The JSON type refuses nesting past 31 levels on MariaDB and 100 on
			// MySQL. The JSON functions work on text as well.
			relations.JSON: text,
		},
		begin:     "START TRANSACTION",
		forUpdate: " FOR UPDATE",
		forShare:  " LOCK IN SHARE MODE",
		// Of a text column only the character set matters, so its collation is not read.
		columnsQuery: `SELECT column_name, CONCAT(IF(data_type LIKE '%int', data_type, column_type),
			COALESCE(CONCAT(' collate ', character_set_name, '_bin'), ''))
			FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?`,
		uniqueQuery: `SELECT index_name, column_name FROM information_schema.statistics
			WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0 AND NOT column_name <=> 'id'`,
		triggersQuery: "SELECT LOWER(event_object_table), trigger_name FROM information_schema.triggers WHERE event_object_schema = DATABASE()",
		uptimeQuery:   "SHOW GLOBAL STATUS LIKE 'Uptime'",
		readTime:      "CAST(%s AS CHAR)",
		maxRows:       200,
		maxParams:     65535,
		probe:         probeMySQL,
		create: func(d *dialect, table, columns string, indexes []string) []string {
			for _, index := range indexes {
				columns += ", INDEX (" + index + ")"
			}
			return []string{fmt.Sprintf("CREATE TABLE %s (%s) ENGINE=InnoDB", d.quote(table), columns)}
		},
		// Any unique index fires this clause. If one was added since Open, the
		// NULL makes the statement fail instead of overwriting another row.
		onConflict: func(columns []string) string {
			return " ON DUPLICATE KEY UPDATE id = IF(id = VALUES(id), id, NULL), " + assignments(columns, "VALUES(", ")")
		},
		classify: classifyMySQL,
		explain: func(err error) string {
			switch number, state := mysqlCode(err); number {
			case 1048, 1264, 1364, 1406, 1451, 1452, 3819, 4025: // these name a column or constraint, and no value
				return err.Error()
			default:
				return fmt.Sprintf("error %d (SQLSTATE %s)", number, state)
			}
		},
	}
}

// MySQLParams returns the session variables that the sink needs on MySQL, as SQL.
// It sets them around each call, at the cost of two round trips, unless they are
// among the driver's Config.Params. The server then closes a connection that is
// idle for 5 s, so give the pool a shorter SetConnMaxIdleTime.
func MySQLParams() map[string]string {
	seconds := func(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }
	return map[string]string{
		"sql_mode":                 "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
		"autocommit":               "1",
		"character_set_client":     "'utf8mb4'",
		"character_set_results":    "'utf8mb4'",
		"collation_connection":     "'utf8mb4_bin'",
		"wait_timeout":             seconds(frozenTimeout), // what ends a frozen writer's transaction
		"lock_wait_timeout":        seconds(lockTimeout),
		"innodb_lock_wait_timeout": seconds(lockTimeout),
	}
}

// probeMySQL finds the variables that the caller's connections lack, and what the
// server takes.
func probeMySQL(c conn, d *dialect) error {
	wanted := MySQLParams()
	names, has := slices.Sorted(maps.Keys(wanted)), make([]sql.NullBool, len(wanted))
	query, into := "SELECT @@max_allowed_packet", []any{&d.packet}
	for i, name := range names {
		query, into = query+", @@SESSION."+name+" = "+wanted[name], append(into, &has[i])
	}
	if err := c.QueryRowContext(c.ctx, query).Scan(into...); err != nil {
		return err
	}
	var save, set, restore []string
	for i, name := range names {
		if variable, saved := "@@SESSION."+name, "@changesync_"+name; !has[i].Bool {
			save, set, restore = append(save, saved+" = "+variable), append(set, variable+" = "+wanted[name]), append(restore, variable+" = "+saved)
		}
	}
	if d.enter, d.leave = "", ""; len(set) > 0 {
		d.enter, d.leave = "SET "+strings.Join(append(save, set...), ", "), "SET "+strings.Join(restore, ", ")
	}
	d.compounds = c.exec("BEGIN NOT ATOMIC END") == nil // MySQL has them only in stored programs
	return nil
}

// The driver's error has no methods, and this package does not import it.
var mysqlError = regexp.MustCompile(`(?:^|: )Error (\d+)(?: \((\w{5})\))?: `)

func mysqlCode(err error) (number int, state string) {
	match := mysqlError.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, ""
	}
	number, _ = strconv.Atoi(match[1])
	return number, match[2]
}

func classifyMySQL(err error) class {
	number, state := mysqlCode(err)
	switch number {
	case 1020, 1205, 1213, 1050, 1060: // snapshot conflict, lock timeout, deadlock; another writer added the table or column
		return contended
	case 0, 1049, 1054, 1146, 1290, 1792, 1836, 1927, 4031: // no answer; gone; read-only; killed; timed out
		return broken
	case 1118, 1153, 1265, 1301, 1364, 1366, 1644, 3819: // too large, truncated, no default, bad text, SIGNAL, CHECK
		return badData
	case 1203, 1226: // a user's quota, though of class 42
		return passing
	}
	switch state[:min(2, len(state))] {
	case "08", "28":
		return broken
	case "21", "22", "23", "45":
		return badData
	case "42":
		return hopeless
	}
	return passing
}
