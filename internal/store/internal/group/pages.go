package group

import "iter"

// Pages yields the items of one page after another, until read reports the last or fails.
// The first page is read at the zero cursor, and each later one where the one before said.
func Pages[Item, Cursor any](read func(Cursor) (page []Item, next Cursor, last bool, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var cursor Cursor
		for {
			page, next, last, err := read(cursor)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			if last {
				return
			}
			cursor = next
		}
	}
}
