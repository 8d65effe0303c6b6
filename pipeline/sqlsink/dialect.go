package sqlsink

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/changesync/changesync/pipeline"
	"github.com/changesync/changesync/relations"
)

// A Dialect names a kind of database.
type Dialect string

// The dialects. MySQL serves for MariaDB too.
const (
	SQLite     Dialect = "sqlite"
	PostgreSQL Dialect = "postgres"
	MySQL      Dialect = "mysql"
)

func (d Dialect) dialect() *dialect {
	switch d {
	case SQLite:
		return sqlite()
	case PostgreSQL:
		return postgres()
	case MySQL:
		return mysql()
	}
	return nil
}

func (d Dialect) unknown() error {
	return fmt.Errorf("%w: unknown dialect %q", pipeline.ErrUnusable, d)
}

// idType is the type of ids and checksums.
const idType relations.Type = "id"

// A dialect is all that differs between databases. An empty statement is skipped.
type dialect struct {
	quoteMark  string
	exactNames bool                      // whether the case of a column's name counts
	types      map[relations.Type]string // spelled as columnsQuery reports them

	enter, leave  string // around each use of a connection
	prepare       string // at each Open, unless verifying
	begin         string
	forUpdate     string // makes a SELECT lock its row
	forShare      string // the same, against those who would change it
	insertNew     string // a quicker verb than INSERT, for rows that are thought new and fire no trigger
	lockSchema    string // in a transaction, holds off others who create tables
	columnsQuery  string // the name and type of each column of a table
	uniqueQuery   string // a table's unique indexes that would capture an upsert
	triggersQuery string // the table, in lower case, and the name of each trigger
	uptimeQuery   string // a label, and the seconds since the server started
	readTime      string // a format that selects a time column

	maxRows, maxParams int  // in one statement
	packet             int  // the most bytes in one, if that is limited
	arrays             bool // whether many rows are bound as one array a column
	compounds          bool // whether a whole transaction can be one statement
	embedded           bool // whether there is no server, and so no connection to lose

	probe      func(conn, *dialect) error // fills in what depends on the server and the pool
	create     func(d *dialect, table, columns string, indexes []string) []string
	onConflict func(columns []string) string
	classify   func(error) class
	// explain returns a rejection's cause in words that hold no stored value.
	explain func(error) string
}

func (d *dialect) quote(name string) string {
	return d.quoteMark + strings.ReplaceAll(name, d.quoteMark, d.quoteMark+d.quoteMark) + d.quoteMark
}

// budget is the bytes that one statement should keep within.
func (d *dialect) budget() int {
	if d.packet > 0 {
		return min(bytesPerStatement, d.packet/2) // escaping may double them
	}
	return bytesPerStatement
}

// timeLayout sorts as text, and is what SQLite's own functions print.
const timeLayout = "2006-01-02 15:04:05.999999"

// params collects the arguments of one statement.
type params struct {
	*dialect
	args []any

	// Arrays copy what they are made from, so these serve the next statement too.
	cells []any
	text  []byte
}

// add returns the placeholder of a value.
func (p *params) add(value any) string {
	p.args = append(p.args, value)
	if p.arrays {
		return dollar(len(p.args))
	}
	return "?"
}

// rows returns the source of an INSERT: the cells, which become its only arguments,
// and after them in each row the scope.
func (p *params) rows(columns []column, scope int64) string {
	if p.arrays {
		return p.unnest(columns, p.cells) + ", " + p.add(scope) + "::bigint"
	}
	p.args, p.cells = p.cells, nil
	for i, cell := range p.args {
		if t, ok := cell.(time.Time); ok {
			p.args[i] = t.Format(timeLayout) // a driver would move it to a zone of its own
		}
	}
	return "VALUES " + repeat("("+strings.Repeat("?,", len(columns))+strconv.FormatInt(scope, 10)+")", len(p.args)/len(columns))
}

// in returns the condition that a column holds one of the ids.
func (p *params) in(column string, ids []pipeline.ID) string {
	if p.arrays {
		return column + " = ANY(" + p.array(idType, len(ids), func(i int) any { return ids[i][:] }) + ")"
	}
	for i := range ids {
		p.add(ids[i][:])
	}
	return column + " IN (" + repeat("?", len(ids)) + ")"
}

func repeat(s string, n int) string { return s + strings.Repeat(","+s, n-1) }

// createThenIndex is for databases whose indexes are statements of their own.
func createThenIndex(name func(d *dialect, table, index string) string) func(*dialect, string, string, []string) []string {
	return func(d *dialect, table, columns string, indexes []string) []string {
		statements := []string{fmt.Sprintf("CREATE TABLE %s (%s)", d.quote(table), columns)}
		for _, index := range indexes {
			statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name(d, table, index), d.quote(table), index))
		}
		return statements
	}
}

// excluded is the upsert clause that SQLite took from PostgreSQL.
func excluded(columns []string) string {
	return " ON CONFLICT (id) DO UPDATE SET " + assignments(columns, "excluded.", "")
}

func assignments(columns []string, before, after string) string {
	list := make([]string, len(columns))
	for i, name := range columns {
		list[i] = name + " = " + before + name + after
	}
	return strings.Join(list, ", ")
}
