package sqlsink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/changesync/changesync/pipeline"
)

const (
	// frozenTimeout is how long the server lets a transaction of ours sit idle, and
	// so the longest that a frozen writer holds up its successor.
	frozenTimeout = 5 * time.Second
	// lockTimeout keeps a locked table from holding a connection that other sinks need.
	lockTimeout = 3 * time.Second
	// These end the wait for a server that has fallen silent: in a batch, and in
	// work on whole tables.
	batchTimeout, slowTimeout = time.Minute, 30 * time.Minute
	connectTimeout            = 2 * time.Minute
)

// A class says what an error means for the next attempt.
type class int

const (
	passing   class = iota // the server refused, for now
	contended              // as passing, and soon over
	badData                // the rows are at fault
	broken                 // the database may no longer be what it was
	hopeless
)

// A conn is a connection for the length of one call.
type conn struct {
	*sql.Conn
	ctx context.Context
}

func (c conn) exec(statement string, args ...any) error {
	if statement == "" {
		return nil
	}
	_, err := c.ExecContext(c.ctx, statement, args...)
	return err
}

// each calls row for each row of a query, until it fails.
func (c conn) each(query string, args []any, row func(*sql.Rows) error) error {
	rows, err := c.QueryContext(c.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// pairs returns the rows of a query for two text columns.
func (c conn) pairs(query string, args ...any) (map[string]string, error) {
	found := map[string]string{}
	if query == "" {
		return found, nil
	}
	return found, c.each(query, args, func(rows *sql.Rows) error {
		var key, value sql.NullString
		err := rows.Scan(&key, &value)
		found[key.String] = value.String
		return err
	})
}

// discard closes the connection instead of returning it to the pool.
func (c conn) discard() { _ = c.Raw(func(any) error { return driver.ErrBadConn }) }

// session lends work a connection, and tells the pipeline what its error means.
func (s *Sink) session(ctx context.Context, timeout time.Duration, work func(conn) error) error {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := s.db.Conn(connecting)
	if err != nil {
		return fmt.Errorf("%w: %w", pipeline.ErrLostContact, err)
	}
	defer raw.Close()
	ctx, cancel = context.WithTimeout(ctx, timeout)
	defer cancel()

	c := conn{raw, ctx}
	if !s.probed && s.dialect.probe != nil {
		err = s.dialect.probe(c, s.dialect)
		s.probed = err == nil
	}
	if err == nil {
		err = c.exec(s.dialect.enter)
	}
	if err != nil {
		c.discard()
		return s.interpret(fmt.Errorf("setting up a %s connection: %w", s.name, err))
	}
	err = s.interpret(work(c))
	if errors.Is(err, pipeline.ErrLostContact) && !s.dialect.embedded || c.exec(s.dialect.leave) != nil {
		c.discard() // it may lead to a server that is no longer the primary
	}
	return err
}

func (s *Sink) interpret(err error) error {
	if err == nil {
		return nil
	}
	for _, known := range []error{errStopped, pipeline.ErrRejected, pipeline.ErrLostContact, pipeline.ErrUnusable} {
		if errors.Is(err, known) {
			return err
		}
	}
	switch s.dialect.classify(err) {
	case broken:
		return fmt.Errorf("%w: %w", pipeline.ErrLostContact, err)
	case hopeless:
		return fmt.Errorf("%w: %w", pipeline.ErrUnusable, err)
	default:
		return err
	}
}

// transact commits work. After an error the transaction is over, or else the
// error is one that makes the pipeline call Open, which waits for it.
func (s *Sink) transact(c conn, work func() error) error {
	err := c.exec(s.dialect.begin)
	if err == nil {
		err = work()
	}
	if err == nil {
		err = s.blame("at commit", c.exec("COMMIT"))
	}
	if err != nil {
		s.rollBack(c)
	}
	return err
}

func (s *Sink) rollBack(c conn) {
	// This fails on a dead connection, and in SQLite if nothing is open.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), time.Second)
	defer cancel()
	if (conn{c.Conn, ctx}).exec("ROLLBACK") != nil && !s.dialect.embedded {
		c.discard()
	}
}

// blame marks an error that the rows caused. The driver's error is left out, as
// it may quote them.
func (s *Sink) blame(where string, err error) error {
	switch {
	case err == nil:
		return nil
	case s.dialect.classify(err) == badData:
		return fmt.Errorf("%w %s: %s", pipeline.ErrRejected, where, s.dialect.explain(err))
	default:
		return fmt.Errorf("%s: %w", where, err)
	}
}
