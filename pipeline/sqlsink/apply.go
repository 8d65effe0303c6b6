package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/changesync/changesync/pipeline"
)

// largeBatch is the number of rows from which it pays to build statements on a
// goroutine of their own.
const largeBatch = 500

// Apply writes the batch in one transaction. Batches of different objects may be
// applied at once, as under pipeline.Options.Parallel, and each takes a connection.
// They take turns if a table had a trigger at Open.
func (s *Sink) Apply(ctx context.Context, batch pipeline.Batch) error {
	if len(batch) > 0 && s.options.Verify == nil && !s.triggers {
		s.turn.RLock()
		err := s.apply(ctx, batch)
		s.turn.RUnlock()
		// Another batch may just have changed the witness. Only a try alone can tell.
		if !errors.Is(err, errWitness) {
			return err
		}
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	err := s.apply(ctx, batch)
	if errors.Is(err, errWitness) {
		s.witnesses.pause()
	}
	return err
}

func (s *Sink) apply(ctx context.Context, batch pipeline.Batch) error {
	switch {
	case s.options.Verify != nil:
		return s.compare(ctx, batch)
	case len(batch) == 0:
		return s.check(ctx)
	}
	committed := s.witnesses.begin(s.tables, batch)
	return s.session(ctx, batchTimeout, func(c conn) error {
		// The quick ways are rejected too if the fence fails, or if a row that was
		// thought new is there. The ordinary way copes, or names the cause.
		err := pipeline.ErrRejected
		if whole, ok := s.compound(batch); ok {
			err = s.writeCompound(c, whole)
		} else if slices.ContainsFunc(batch, func(s pipeline.Stream) bool { return s.AllNew }) {
			err = s.write(c, batch, true)
		}
		if errors.Is(err, pipeline.ErrRejected) {
			err = s.write(c, batch, false)
		}
		if err == nil {
			committed()
		}
		return err
	})
}

func (s *Sink) write(c conn, batch pipeline.Batch, hinted bool) error {
	statements := s.statements(batch, hinted)
	if rowsIn(batch) >= largeBatch {
		statements = ahead(statements)
	}
	return s.transact(c, func() error {
		if err := s.fence(c, s.dialect.forShare); err != nil {
			return err
		}
		runner := runner{conn: c}
		defer runner.close()
		for statement := range statements {
			if packet := s.dialect.packet; packet > 0 && statement.size > packet {
				return fmt.Errorf("%w in table %q: a row needs %d bytes, and the server's max_allowed_packet is %d",
					pipeline.ErrRejected, statement.table, statement.size, packet)
			}
			if err := runner.run(statement); err != nil {
				return s.blame(fmt.Sprintf("in table %q", statement.table), err)
			}
		}
		return nil
	})
}

// A runner runs statements, and keeps the last one that it prepared.
type runner struct {
	conn
	text     string
	prepared *sql.Stmt
}

func (r *runner) run(s statement) (err error) {
	if s.prepare && s.text != r.text {
		r.close()
		if r.prepared, err = r.PrepareContext(r.ctx, s.text); err != nil {
			return err
		}
		r.text = s.text
	}
	if s.text != r.text {
		return r.exec(s.text, s.args...)
	}
	_, err = r.prepared.ExecContext(r.ctx, s.args...)
	return err
}

func (r *runner) close() {
	if r.prepared != nil {
		r.prepared.Close()
	}
	r.prepared, r.text = nil, ""
}

// ahead makes the next values while its reader is busy with this one.
func ahead[T any](values iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		made, stop := make(chan T, 2), make(chan struct{})
		var wg sync.WaitGroup
		defer wg.Wait()
		defer close(stop)
		wg.Go(func() {
			defer close(made)
			for value := range values {
				select {
				case made <- value:
				case <-stop:
					return
				}
			}
		})
		for value := range made {
			if !yield(value) {
				return
			}
		}
	}
}
