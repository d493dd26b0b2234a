package console

import (
	"net/url"
	"strconv"

	"toolgate/internal/refusal"
)

const defaultPageLimit, maxPageLimit = 100, 1000

// ParsePaging reads a query's cursor and limit. The error is a *refusal.Error.
func ParsePaging(query url.Values) (Paging, error) {
	paging := Paging{Cursor: query.Get("cursor"), Limit: defaultPageLimit}
	if text := query.Get("limit"); text != "" {
		if paging.Limit, _ = strconv.Atoi(text); paging.Limit < 1 || paging.Limit > maxPageLimit {
			return paging, refusal.New(refusal.InvalidRequest, "The limit must be a whole number from 1 to %d.", maxPageLimit)
		}
	}
	return paging, nil
}
