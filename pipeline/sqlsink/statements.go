package sqlsink

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/changesync/changesync/pipeline"
	"github.com/changesync/changesync/relations"
)

const (
	idsPerStatement   = 500
	bytesPerStatement = 256 << 10
)

type statement struct {
	table, text string
	args        []any
	size        int // an upper bound in bytes, before any escaping
	prepare     bool
}

// statements yields a batch in the order that users' foreign keys need.
func (s *Sink) statements(batch pipeline.Batch, hinted bool) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		for _, stream := range slices.Backward(batch) {
			for rows := range slices.Chunk(stream.Deletes, idsPerStatement) {
				if !yield(s.deletion(&s.tables[stream.Table.Index], rows)) {
					return
				}
			}
		}
		p := params{dialect: s.dialect}
		for _, stream := range batch {
			if !s.upserts(&p, &s.tables[stream.Table.Index], stream.Upserts, hinted && stream.AllNew, yield) {
				return
			}
		}
	}
}

func (s *Sink) deletion(t *table, rows []pipeline.Deletion) statement {
	var ids, roots []pipeline.ID
	for _, row := range rows {
		ids, roots = append(ids, row.ID), append(roots, row.Root)
	}
	p := params{dialect: s.dialect}
	text := "DELETE FROM " + p.quote(t.name) + " WHERE " + p.in("id", ids)
	if t.root != "id" {
		// A row whose root someone edited is loaded under the wrong object. Once
		// its own object has put that right, it must stay.
		text += " AND (" + p.in(t.root, slices.Compact(roots)) + " OR " + t.root + " IS NULL)"
	}
	return statement{table: t.name, text: text, args: p.args, size: len(text) + 32*len(p.args)}
}

func (s *Sink) upserts(p *params, t *table, rows []relations.Row, allNew bool, yield func(statement) bool) bool {
	sorted := make([]*relations.Row, len(rows))
	for i := range rows {
		sorted[i] = &rows[i]
	}
	slices.SortFunc(sorted, func(a, b *relations.Row) int { return bytes.Compare(a.ID[:], b.ID[:]) })

	d, verb, tail := s.dialect, "INSERT", t.onConflict
	if allNew {
		tail = ""
	}
	if allNew && !s.triggers {
		verb = cmp.Or(d.insertNew, verb)
	}
	for len(sorted) > 0 {
		n, size := s.fit(t, sorted, len(verb)+len(t.into)+len(tail))
		p.args, p.cells = nil, t.appendCells(slices.Grow(p.cells[:0], n*len(t.bound)), sorted[:n])
		text := verb + t.into + p.rows(t.bound, s.mine.id) + tail
		sorted = sorted[n:]
		// A statement that will come again is parsed once. And escaping could
		// double a large row, which a prepared statement spares it.
		prepare := !d.arrays && n == d.maxRows && len(sorted) >= n || d.packet > 0 && 2*size > d.packet
		if !yield(statement{t.name, text, p.args, size, prepare}) {
			return false
		}
	}
	return true
}

// fit returns how many rows one statement holds, at least one, and its size.
func (s *Sink) fit(t *table, rows []*relations.Row, size int) (int, int) {
	d, budget := s.dialect, s.dialect.budget()
	rows = rows[:min(len(rows), d.maxRows, d.maxParams/len(t.columns))]
	for n, row := range rows {
		grown := size + row.Size() + 32*len(t.columns)
		if grown > budget && n > 0 {
			return n, size
		}
		size = grown
	}
	return len(rows), size
}

// appendCells appends the values of the bound columns, row after row.
func (t *table) appendCells(cells []any, rows []*relations.Row) []any {
	for _, row := range rows {
		cells = append(cells, row.ID[:])
		if t.root != "id" {
			cells = append(cells, row.Parent[:])
		}
		if t.root == "root_id" {
			cells = append(cells, row.Root[:])
		}
		if cells = append(cells, nil); !t.relation.Unfiltered {
			cells[len(cells)-1] = row.Sum[:]
		}
		cells = row.AppendValues(cells)
	}
	return cells
}

// spell writes the parts of an upsert that depend on the table alone.
func (t *table) spell(d *dialect) {
	t.bound = slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.name == "scope_id" })
	var names []string
	for _, col := range t.bound {
		names = append(names, d.quote(col.name))
	}
	names = append(names, "scope_id")
	t.into = " INTO " + d.quote(t.name) + " (" + strings.Join(names, ", ") + ") "
	t.onConflict = d.onConflict(names[1:])
}
