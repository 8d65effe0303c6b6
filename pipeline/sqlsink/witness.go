package sqlsink

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/changesync/changesync/pipeline"
)

// witnessPause bounds how often everything is read again if something keeps
// undoing our writes, as a user's trigger may.
const witnessPause = time.Minute

var errWitness = errors.New("our last write is gone, so the database was restored or edited")

// A witness is one row of a batch. A backup that is restored in place holds our own
// claim, but not that row; and unlike a counter it costs no write.
type witness struct {
	table         *table
	id, sum, root pipeline.ID
	deleted       bool
	batch         int
}

// witnesses holds the last batch's witness. Of batches that were written at once it
// holds each one's, as any may have committed last.
type witnesses struct {
	mu         sync.Mutex
	rows       []witness
	batches    int
	quietUntil time.Time
}

// begin returns the function to call once the batch has committed.
func (w *witnesses) begin(tables []table, batch pipeline.Batch) (committed func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.batches
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if row, ok := witnessOf(tables, batch); ok {
			w.batches++
			row.batch = w.batches
			w.rows = append(slices.DeleteFunc(w.rows, func(old witness) bool { return old.batch <= before }), row)
		}
	}
}

func witnessOf(tables []table, batch pipeline.Batch) (witness, bool) {
	for _, stream := range batch {
		switch {
		case len(stream.Upserts) > 0:
			return witness{table: &tables[stream.Table.Index], id: stream.Upserts[0].ID, sum: stream.Upserts[0].Sum}, true
		case len(stream.Deletes) > 0:
			return witness{table: &tables[stream.Table.Index], id: stream.Deletes[0].ID, root: stream.Deletes[0].Root, deleted: true}, true
		}
	}
	return witness{}, false
}

// stand returns the condition that the rows are as we left them.
func (w *witnesses) stand(p *params) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.rows) == 0 || time.Now().Before(w.quietUntil) {
		return "1 = 1"
	}
	conditions := make([]string, len(w.rows))
	for i, row := range w.rows {
		conditions[i] = row.stands(p)
	}
	return strings.Join(conditions, " AND ")
}

func (w witness) stands(p *params) string {
	row := "EXISTS (SELECT 1 FROM " + p.quote(w.table.name) + " WHERE id = " + p.add(w.id[:])
	switch {
	case w.deleted:
		return "NOT " + row + " AND " + w.table.root + " = " + p.add(w.root[:]) + ")"
	case w.table.relation.Unfiltered:
		return row + ")"
	default:
		return row + " AND checksum = " + p.add(w.sum[:]) + ")"
	}
}

func (w *witnesses) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.quietUntil = time.Now().Add(witnessPause)
}
