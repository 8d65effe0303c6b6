package sqlsink

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/changesync/changesync/pipeline"
)

// Options adjust a sink. The zero value is right for syncing.
type Options struct {
	// Audit makes the sink read every stored value, instead of trusting the
	// checksums. The pipeline then repairs rows that someone edited.
	Audit bool
	// Verify makes an auditing sink that writes nothing and claims nothing. It is
	// called with each difference that would have been repaired.
	Verify func(Difference)
}

// A Sink is one writer's access to one scope. It implements pipeline.Sink.
type Sink struct {
	db      *sql.DB
	name    Dialect
	dialect *dialect
	options Options

	tables    []table
	mine      owner // its claimed time is zero until the first Open
	witnesses witnesses
	turn      sync.RWMutex // read-locked by batches that may go together
	triggers  bool         // whether any table has one
	stray     atomic.Bool  // a compound statement went unanswered, and may yet arrive
	probed    bool
	started   span // when the server did
}

// New returns a sink. It does not touch the database.
func New(db *sql.DB, name Dialect, options Options) *Sink {
	options.Audit = options.Audit || options.Verify != nil
	return &Sink{db: db, name: name, dialect: name.dialect(), options: options, mine: owner{token: rand.Text()}}
}

// Open checks the schema, adds what it lacks and, the first time, takes the scope
// from any other writer. It waits for that writer's open transaction.
func (s *Sink) Open(ctx context.Context, claim pipeline.Claim) error {
	if s.dialect == nil {
		return s.name.unknown()
	}
	if err := s.identify(claim); err != nil {
		return err
	}
	s.tables = s.describe(claim.Tables)
	s.probed, s.witnesses.rows = false, nil // this may be another server
	races := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := s.session(ctx, slowTimeout, func(c conn) error { return s.open(c, claim) })
		switch {
		case err == nil, s.dialect.classify(err) == contended:
		case s.dialect.classify(err) == badData && races < 2:
			races++ // another writer inserted the version or the owner first
		default:
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(time.Minute), backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)))
	return err
}

func (s *Sink) open(c conn, claim pipeline.Claim) (err error) {
	if err := s.checkVersion(c); err != nil {
		return err
	}
	if s.options.Verify != nil {
		return s.openReadOnly(c, claim)
	}
	if err := c.exec(s.dialect.prepare); err != nil {
		return fmt.Errorf("preparing the database: %w", err)
	}
	if err := s.migrate(c); err != nil {
		return err
	}
	if s.triggers, err = s.hasTriggers(c); err != nil {
		return fmt.Errorf("looking for triggers: %w", err)
	}
	if s.started, err = s.serverStart(c); err != nil {
		return err
	}
	return s.claim(c, claim)
}
