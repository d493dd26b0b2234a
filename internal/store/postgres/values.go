package postgres

import "encoding/binary"

// This file writes and reads the few types that the store uses, in PostgreSQL's binary format.
// Text and bytea are their own bytes, and nil is NULL.

var binaryFormat = []int16{1}

type statement struct {
	sql  string
	args [][]byte
}

type row = [][]byte

func bytea[T ~string](text T) []byte { return append([]byte{}, text...) }

func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func boolean(b bool) []byte {
	if b {
		return []byte{1}
	}
	return []byte{0}
}

func toInt(column []byte) int64 { return int64(binary.BigEndian.Uint64(column)) }

func toBool(column []byte) bool { return column[0] != 0 }

// array holds the elements of an array, each after its length.
type array struct {
	length   int64
	elements []byte
}

// The OIDs of the element types.
const (
	booleanOID = 16
	byteaOID   = 17
	bigintOID  = 20
)

func (a *array) begin(size int) {
	a.length++
	a.elements = binary.BigEndian.AppendUint32(a.elements, uint32(size))
}

func (a *array) encodeAs(elementOID uint32) []byte {
	const dimensions, flags, lowerBound = 1, 0, 1
	header := [...]uint32{dimensions, flags, elementOID, uint32(a.length), lowerBound}
	out := make([]byte, 0, 4*len(header)+len(a.elements))
	for _, field := range header {
		out = binary.BigEndian.AppendUint32(out, field)
	}
	return append(out, a.elements...)
}

type bigints struct{ array }

func (a *bigints) add(n int64) {
	a.begin(8)
	a.elements = binary.BigEndian.AppendUint64(a.elements, uint64(n))
}

func (a *bigints) encode() []byte { return a.encodeAs(bigintOID) }

type booleans struct{ array }

func (a *booleans) add(b bool) {
	a.begin(1)
	a.elements = append(a.elements, boolean(b)...)
}

func (a *booleans) encode() []byte { return a.encodeAs(booleanOID) }

type byteas struct{ array }

// add takes nil for an empty value.
func (a *byteas) add(value []byte) {
	a.begin(len(value))
	a.elements = append(a.elements, value...)
}

func (a *byteas) addNull() { a.begin(-1) }

func (a *byteas) encode() []byte { return a.encodeAs(byteaOID) }
