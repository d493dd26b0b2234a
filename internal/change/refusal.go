package change

import "toolgate/internal/refusal"

// Refusal is refusal.From, with the DB's log.
func (db *DB) Refusal(err error) *refusal.Error { return refusal.From(err, db.log) }
