package sqlsink

import (
	"fmt"
	"strings"

	"github.com/changesync/changesync/pipeline"
)

// smallBatch is the most rows that go in one compound statement. Past that the
// round trips are a small part of the cost.
const smallBatch = 100

// compound returns a small batch's whole transaction, fence included, as one of
// MariaDB's compound statements. If the fence fails, the statement is rejected.
func (s *Sink) compound(batch pipeline.Batch) (_ statement, ok bool) {
	if !s.dialect.compounds || rowsIn(batch) > smallBatch {
		return statement{}, false
	}
	// The variable has a block of its own, or it would hide a column of its name.
	p := params{dialect: s.dialect}
	parts := []string{"BEGIN NOT ATOMIC START TRANSACTION; BEGIN DECLARE held INT; SELECT COUNT(*) INTO held FROM " + ownerTable +
		" WHERE scope_id = " + p.add(s.mine.id) + " AND token = " + p.add(s.mine.token) + " AND claimed = " + p.add(s.mine.claimed) +
		" AND " + s.witnesses.stand(&p) + s.dialect.forShare + "; IF held = 0 THEN SIGNAL SQLSTATE '45000'; END IF; END"}
	size := len(parts[0])
	for part := range s.statements(batch, false) {
		if size += part.size; size > s.dialect.budget() || len(p.args)+len(part.args) > s.dialect.maxParams {
			return statement{}, false
		}
		parts, p.args = append(parts, part.text), append(p.args, part.args...)
	}
	return statement{text: strings.Join(append(parts, "COMMIT; END"), "; "), args: p.args}, true
}

// writeCompound takes one round trip, where a transaction takes four or more.
func (s *Sink) writeCompound(c conn, whole statement) error {
	err := c.exec(whole.text, whole.args...)
	if err == nil {
		return nil
	}
	// Unanswered, it may not have reached the server yet, and so holds no lock
	// for Open to wait on.
	if s.dialect.classify(err) == broken {
		s.stray.Store(true)
	}
	s.rollBack(c)
	return s.blame(fmt.Sprintf("writing %s", s.mine), err)
}

func rowsIn(batch pipeline.Batch) (n int) {
	for _, stream := range batch {
		n += len(stream.Upserts) + len(stream.Deletes)
	}
	return n
}
