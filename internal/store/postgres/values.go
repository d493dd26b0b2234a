package postgres

import (
	"encoding/binary"
	"slices"
)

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

// array is a header, which is filled in last, and then each element after its size.
type array struct {
	length int64
	bytes  []byte
}

const arrayHeaderSize = 20

// The OIDs of the element types.
const (
	booleanOID = 16
	byteaOID   = 17
	bigintOID  = 20
)

// grow makes room for some more elements, which have the given size in all.
func (a *array) grow(elements, size int) {
	if a.bytes == nil {
		a.bytes = make([]byte, arrayHeaderSize, max(512, arrayHeaderSize+4*elements+size))
	}
	a.bytes = slices.Grow(a.bytes, 4*elements+size)
}

// begin starts an element. A size of -1 makes it NULL.
func (a *array) begin(size int) {
	a.grow(1, size)
	a.length++
	a.bytes = binary.BigEndian.AppendUint32(a.bytes, uint32(size))
}

func (a *array) encodeAs(elementOID uint32) []byte {
	const dimensions, flags, lowerBound = 1, 0, 1
	a.grow(0, 0)
	for i, field := range [...]uint32{dimensions, flags, elementOID, uint32(a.length), lowerBound} {
		binary.BigEndian.PutUint32(a.bytes[4*i:], field)
	}
	return a.bytes
}

type bigints struct{ array }

func (a *bigints) add(n int64) {
	a.begin(8)
	a.bytes = binary.BigEndian.AppendUint64(a.bytes, uint64(n))
}

func (a *bigints) encode() []byte { return a.encodeAs(bigintOID) }

type booleans struct{ array }

func (a *booleans) add(b bool) {
	a.begin(1)
	a.bytes = append(a.bytes, boolean(b)...)
}

func (a *booleans) encode() []byte { return a.encodeAs(booleanOID) }

type byteas struct{ array }

// add takes nil for an empty value.
func (a *byteas) add(value []byte) {
	a.begin(len(value))
	a.bytes = append(a.bytes, value...)
}

func (a *byteas) addNull() { a.begin(-1) }

func (a *byteas) encode() []byte { return a.encodeAs(byteaOID) }
