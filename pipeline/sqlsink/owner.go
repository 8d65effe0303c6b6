package sqlsink

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/changesync/changesync/fingerprint"
	"github.com/changesync/changesync/pipeline"
)

// A Scope is a set of rows that has one writer.
type Scope struct {
	Name  string
	Table string // the root table
	View  string
}

// An owner is a row of the owner table. A released one has an empty Scope.
type owner struct {
	Scope
	id    int64
	token string
	// claimed is the time of the claim in microseconds, and always more than that
	// of the claim before. It tells a successor from a restored backup.
	claimed int64
	intact  bool // not a column: whether our last write still stood when the row was read
}

// identify settles which row of the owner table is this sink's.
func (s *Sink) identify(claim pipeline.Claim) error {
	if text := claim.Scope + claim.View; !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%w: the scope and the view must be UTF-8 with no NUL", pipeline.ErrUnusable)
	}
	root := claim.Tables[0].Name
	if s.mine.claimed != 0 && (s.mine.Name != claim.Scope || s.mine.Table != root) {
		return fmt.Errorf("%w: it already serves %s; make a sink for each pipeline", pipeline.ErrUnusable, s.mine)
	}
	sum, err := fingerprint.Of(&struct{ Scope, Table string }{claim.Scope, root})
	s.mine.Scope, s.mine.id = Scope{claim.Scope, root, claim.View}, int64(binary.BigEndian.Uint64(sum[:])>>1)
	return err
}

func (o owner) String() string { return fmt.Sprintf("table %q in scope %q", o.Table, o.Name) }

// readOwner returns the zero owner if there is no row.
func (s *Sink) readOwner(c conn, lock string) (o owner, err error) {
	p := params{dialect: s.dialect}
	query := "SELECT scope, root_table, source_view, token, claimed, " + s.witnesses.stand(&p) +
		" FROM " + ownerTable + " WHERE scope_id = " + p.add(s.mine.id) + lock
	err = c.QueryRowContext(c.ctx, query, p.args...).Scan(&o.Name, &o.Table, &o.View, &o.token, &o.claimed, &o.intact)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return o, fmt.Errorf("reading the owner of %s: %w", s.mine, err)
	}
	return o, nil
}

func (s *Sink) writeOwner(c conn, o owner, exists bool) error {
	p := params{dialect: s.dialect}
	statement := "INSERT INTO " + ownerTable + " (scope, root_table, source_view, token, claimed, scope_id) VALUES (%s, %s, %s, %s, %s, %s)"
	if exists {
		statement = "UPDATE " + ownerTable + " SET scope = %s, root_table = %s, source_view = %s, token = %s, claimed = %s WHERE scope_id = %s"
	}
	statement = fmt.Sprintf(statement, p.add(o.Name), p.add(o.Table), p.add(o.View), p.add(o.token), p.add(o.claimed), p.add(s.mine.id))
	return c.exec(statement, p.args...)
}

// claim takes the scope, or after the first time checks that it is still ours.
// Its lock waits out any earlier transaction, including one of our own whose
// COMMIT is still on its way. A stray statement is shut out by moving the claim on.
func (s *Sink) claim(c conn, claim pipeline.Claim) error {
	mine := s.mine
	err := s.transact(c, func() error {
		stored, err := s.readOwner(c, s.dialect.forUpdate)
		if err != nil {
			return err
		}
		if err := s.holds(stored); mine.claimed != 0 && errors.Is(err, pipeline.ErrFenced) {
			return err
		}
		if err := s.sameView(stored, claim); err != nil {
			return err
		}
		if mine.claimed == 0 {
			mine.claimed = max(time.Now().UnixMicro(), stored.claimed+1)
		} else if s.stray.Load() {
			mine.claimed = max(mine.claimed, stored.claimed) + 1
		}
		if stored.Scope == mine.Scope && stored.token == mine.token && stored.claimed == mine.claimed {
			return nil
		}
		return s.writeOwner(c, mine, stored.claimed != 0)
	})
	if err == nil {
		s.mine = mine
		s.stray.Store(false)
	}
	return err
}

func (s *Sink) sameView(stored owner, claim pipeline.Claim) error {
	switch {
	case stored.Table == "":
		return nil
	case stored.Name != s.mine.Name || stored.Table != s.mine.Table:
		return fmt.Errorf("%w: %s has the same scope_id as %s; rename one", pipeline.ErrUnusable, s.mine, stored)
	case stored.View != claim.View && !claim.Adopt:
		return fmt.Errorf("%w: %s was filled from %q, but this run sees %q", pipeline.ErrViewChanged, s.mine, stored.View, claim.View)
	}
	return nil
}

// holds returns nil if the stored claim is ours.
func (s *Sink) holds(stored owner) error {
	switch {
	case stored.token == s.mine.token && stored.claimed >= s.mine.claimed:
		return nil
	case stored.claimed < s.mine.claimed:
		return fmt.Errorf("%w: our claim on %s is gone, so the database was emptied or restored", pipeline.ErrLostContact, s.mine)
	case stored.Table == "":
		return fmt.Errorf("%w: %s was removed by another process", pipeline.ErrFenced, s.mine)
	default:
		return fmt.Errorf("%w: a newer writer took over %s at %s", pipeline.ErrFenced, s.mine,
			time.UnixMicro(stored.claimed).UTC().Format(time.RFC3339))
	}
}

// fence must come first in every transaction that writes. A successor's claim
// waits for its lock, so nothing commits after that claim.
func (s *Sink) fence(c conn, lock string) error {
	stored, err := s.readOwner(c, lock)
	if err != nil {
		return err
	}
	if err := s.holds(stored); err != nil || stored.intact {
		return err
	}
	return fmt.Errorf("%w: %s: %w", pipeline.ErrLostContact, s.mine, errWitness)
}

// Release removes the scope from [Scopes], after a pipeline has emptied it. The
// sink can write no more.
func (s *Sink) Release(ctx context.Context) error {
	return s.session(ctx, batchTimeout, func(c conn) error {
		return s.transact(c, func() error {
			if err := s.fence(c, s.dialect.forUpdate); err != nil {
				return err
			}
			// The row stays, blank, to fence any writer that has yet to notice.
			return s.writeOwner(c, owner{claimed: s.mine.claimed + 1}, true)
		})
	})
}

// Scopes lists the scopes that the database holds. It writes nothing.
func Scopes(ctx context.Context, db *sql.DB, name Dialect) (scopes []Scope, err error) {
	s := New(db, name, Options{})
	if s.dialect == nil {
		return nil, name.unknown()
	}
	err = s.session(ctx, batchTimeout, func(c conn) error {
		if err := s.checkVersion(c); err != nil {
			return err
		}
		if ok, err := s.exists(c, ownerTable); !ok {
			return err
		}
		return c.each("SELECT scope, root_table, source_view FROM "+ownerTable+" WHERE root_table <> '' ORDER BY scope", nil, func(rows *sql.Rows) error {
			var scope Scope
			err := rows.Scan(&scope.Name, &scope.Table, &scope.View)
			scopes = append(scopes, scope)
			return err
		})
	})
	return scopes, err
}
