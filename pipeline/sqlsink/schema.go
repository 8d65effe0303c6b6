package sqlsink

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/changesync/changesync/pipeline"
	"github.com/changesync/changesync/relations"
)

// schemaVersion goes up when a release stores what earlier ones would misread.
const schemaVersion = 1

const versionTable, ownerTable = "changesync_schema", "changesync_owner"

// A table is a relation, or one of our own, as the database has it. Its first
// column is the primary key.
type table struct {
	relation *relations.Table
	name     string
	columns  []column
	indexes  []string
	root     string // the column that holds the root's id
	absent   bool   // only when verifying

	bound            []column // all but the scope, which is the same in every row
	into, onConflict string   // before and after the rows
}

type column struct {
	name string
	typ  relations.Type
}

func (s *Sink) describe(declared []*relations.Table) []table {
	tables := make([]table, len(declared))
	for i, r := range declared {
		t := table{relation: r, name: r.Name, columns: []column{{"id", idType}}, root: "id", indexes: []string{"scope_id"}}
		if r.Parent != nil {
			t.columns, t.root, t.indexes = append(t.columns, column{"parent_id", idType}), "parent_id", []string{"parent_id", "scope_id"}
		}
		if r.Parent != nil && r.Parent.Parent != nil {
			t.columns, t.root, t.indexes[1] = append(t.columns, column{"root_id", idType}), "root_id", "scope_id, root_id"
		}
		t.columns = append(t.columns, column{"scope_id", relations.Int}, column{"checksum", idType})
		for _, c := range r.Columns {
			t.columns = append(t.columns, column{c.Name, c.Type})
		}
		t.spell(s.dialect)
		tables[i] = t
	}
	return tables
}

func (s *Sink) exists(c conn, table string) (bool, error) {
	columns, err := c.pairs(s.dialect.columnsQuery, table)
	return len(columns) > 0, err
}

func (s *Sink) hasTriggers(c conn) (bool, error) {
	triggered, err := c.pairs(s.dialect.triggersQuery)
	return slices.ContainsFunc(s.tables, func(t table) bool { return triggered[strings.ToLower(t.name)] != "" }), err
}

func (s *Sink) storedVersion(c conn) (int64, error) {
	if ok, err := s.exists(c, versionTable); !ok {
		return 0, err
	}
	var version sql.NullInt64
	err := c.QueryRowContext(c.ctx, "SELECT MAX(version) FROM "+versionTable).Scan(&version)
	return version.Int64, err
}

func (s *Sink) checkVersion(c conn) error {
	version, err := s.storedVersion(c)
	if err != nil {
		return fmt.Errorf("reading the schema's version: %w", err)
	}
	if version > schemaVersion {
		return fmt.Errorf("%w: its schema has version %d, from a newer release; this one knows version %d",
			pipeline.ErrUnusable, version, schemaVersion)
	}
	return nil
}

// migrate adds the missing tables and columns, unless any table conflicts.
func (s *Sink) migrate(c conn) error {
	if statements, err := s.migration(c); err != nil || len(statements) == 0 {
		return err
	}
	// MySQL commits each statement by itself, but each is whole, and a writer that
	// loses a race to another starts again.
	return s.transact(c, func() error {
		if err := c.exec(s.dialect.lockSchema); err != nil {
			return err
		}
		statements, err := s.migration(c)
		if err != nil {
			return err
		}
		for _, statement := range statements {
			if err := c.exec(statement); err != nil {
				return fmt.Errorf("%.70s…: %w", statement, err)
			}
		}
		return nil
	})
}

func (s *Sink) migration(c conn) (statements []string, err error) {
	own := []table{
		{name: versionTable, columns: []column{{"version", relations.Int}}},
		{name: ownerTable, columns: []column{
			{"scope_id", relations.Int}, {"scope", relations.Text}, {"root_table", relations.Text},
			{"source_view", relations.Text}, {"token", relations.Text}, {"claimed", relations.Int},
		}},
	}
	for _, t := range append(own, s.tables...) {
		more, err := s.plan(c, t)
		if err != nil {
			return nil, err
		}
		statements = append(statements, more...)
	}
	version, err := s.storedVersion(c)
	if version < schemaVersion {
		statements = append(statements, fmt.Sprintf(
			"INSERT INTO %s (version) SELECT %d FROM (SELECT COUNT(*) AS n FROM %[1]s) AS t WHERE n = 0", versionTable, schemaVersion))
	}
	return statements, err
}

// plan returns the statements that bring one table up to date.
func (s *Sink) plan(c conn, t table) (statements []string, err error) {
	d := s.dialect
	stored, err := c.pairs(d.columnsQuery, t.name)
	if err != nil {
		return nil, fmt.Errorf("reading the columns of table %q: %w", t.name, err)
	}
	var missing []string
	for i, col := range t.columns {
		want, have := d.types[col.typ], stored[col.name]
		for name, typ := range stored {
			if have == "" && !d.exactNames && strings.EqualFold(name, col.name) {
				have = typ
			}
		}
		switch {
		case have == "" && i == 0 && len(stored) > 0:
			return nil, fmt.Errorf("%w: table %q has no column %q, so it is someone else's", pipeline.ErrUnusable, t.name, col.name)
		case have == "":
			missing = append(missing, d.quote(col.name)+" "+want)
		case !strings.EqualFold(have, want):
			return nil, fmt.Errorf("%w: column %q of table %q is %s, but must be %s; change or rename it",
				pipeline.ErrUnusable, col.name, t.name, have, want)
		}
	}
	if len(stored) == 0 {
		missing[0] += " NOT NULL PRIMARY KEY"
		return d.create(d, t.name, strings.Join(missing, ", "), t.indexes), nil
	}
	if t.relation != nil {
		unique, err := c.pairs(d.uniqueQuery, t.name)
		for index, col := range unique {
			err = cmp.Or(err, fmt.Errorf("%w: table %q has the unique index %q on %q, through which one row could overwrite another; make it not unique",
				pipeline.ErrUnusable, t.name, index, col))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, definition := range missing {
		statements = append(statements, "ALTER TABLE "+d.quote(t.name)+" ADD COLUMN "+definition)
	}
	return statements, nil
}
