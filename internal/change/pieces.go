package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/store"
)

// looseFor is how long the pieces of a body wait for their call, if its gateway dies first.
const looseFor = time.Minute

var errPiecesGone = fmt.Errorf("%w: it took so long over a body that its first pieces were deleted", store.ErrUnavailable)

// StorePieces stores a large body for a call that is about to be created under this
// ID, and returns the Pieces of its records.Body. Pace is called before each piece.
// Follow it with DropLoosePieces.
func (db *DB) StorePieces(ctx context.Context, id call.ID, body []byte, pace func(size int)) (count int, err error) {
	pieces := slices.Collect(slices.Chunk(body, records.PieceSize))
	for n, name := range records.PieceIDs(id, len(pieces)) {
		pace(len(pieces[n]))
		err := db.Update(ctx, func(tx *Tx) error {
			if n > 0 {
				tx.requireLoose(id)
			}
			records.Loose.Put(tx.Tx, string(id), &records.LoosePieces{Count: n + 1, SweepAt: tx.Now.Add(looseFor)})
			records.Pieces.Overwrite(tx.Tx, name, &pieces[n])
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return len(pieces), nil
}

func (tx *Tx) requireLoose(id call.ID) {
	if records.Loose.Get(tx.Tx, string(id)) == nil {
		tx.Fail(errPiecesGone)
	}
}

// DropLoosePieces deletes what StorePieces has stored, unless its call has been created.
func (db *DB) DropLoosePieces(ctx context.Context, id call.ID) error {
	return db.Update(ctx, func(tx *Tx) error {
		records.DeleteLoosePieces(tx.Tx, id)
		return nil
	})
}
