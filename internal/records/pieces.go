package records

import (
	"context"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/txn"
)

// A store commits one batch at a time, so a commit of megabytes would keep every other
// caller's writes waiting. A large body is therefore stored ahead of its call, in pieces,
// each in a commit of its own. The commit that creates the call then takes them over.

// PieceSize is the size of each piece but the last. A body up to this size is stored whole.
const PieceSize = 256 << 10

// LoosePieces stands for the pieces of a body whose call has not been created yet.
type LoosePieces struct {
	Count int `cbor:"1,keyasint"`
	// SweepAt is when they are deleted, if the call still has not been.
	SweepAt time.Time `cbor:"2,keyasint"`
}

// PieceIDs names the pieces of a call's body, in order.
func PieceIDs(id call.ID, count int) []string {
	ids := make([]string, count)
	for n := range ids {
		ids[n] = string(id) + "/" + strconv.Itoa(n)
	}
	return ids
}

// DeletePieces deletes the pieces of a call's body.
func DeletePieces(tx *txn.Tx, id call.ID, count int) {
	for _, piece := range PieceIDs(id, count) {
		Pieces.Overwrite(tx, piece, nil)
	}
}

// DeleteLoosePieces deletes the pieces that were stored for a call, unless that call has been created.
func DeleteLoosePieces(tx *txn.Tx, id call.ID) {
	if loose := Loose.Get(tx, string(id)); loose != nil {
		DeletePieces(tx, id, loose.Count)
		Loose.Delete(tx, string(id))
	}
}

// ReadBody returns what a call asked for, whole, or nil if that is no longer kept.
func ReadBody(ctx context.Context, db *txn.DB, id call.ID) (*Body, error) {
	body, err := Bodies.ReadOne(ctx, db, string(id))
	if body == nil || body.Pieces == 0 {
		return body, err
	}
	pieces, err := Pieces.Read(ctx, db, PieceIDs(id, body.Pieces)...)
	return body.withPieces(pieces), err
}

// GetBody is ReadBody in a transaction.
func GetBody(tx *txn.Tx, id call.ID) *Body {
	body := Bodies.Get(tx, string(id))
	if body == nil || body.Pieces == 0 {
		return body
	}
	return body.withPieces(Pieces.Peek(tx, PieceIDs(id, body.Pieces)...))
}

// withPieces returns nil if retention has taken the pieces since the rest was read.
func (b Body) withPieces(pieces []*[]byte) *Body {
	if len(pieces) == 0 || slices.Contains(pieces, nil) {
		return nil
	}
	b.Request.Body = make([]byte, 0, len(pieces)*PieceSize)
	for _, piece := range pieces {
		b.Request.Body = append(b.Request.Body, *piece...)
	}
	return &b
}

// WithoutPieces returns the record to put into Bodies.
func (b *Body) WithoutPieces() *Body {
	if b.Pieces == 0 {
		return b
	}
	rest := *b
	rest.Request.Body = nil
	return &rest
}
