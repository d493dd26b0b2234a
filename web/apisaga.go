package web

import (
	"errors"

	"toolgate/compensate"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

func (c *Console) getSaga(r request) (wire.AdminSaga, error) {
	s, err := c.Queries.WholeSaga(r.Context(), r.reviewer, r.id)
	if err != nil {
		return wire.AdminSaga{}, err
	}
	return c.describeSaga(r, s)
}

// listWholeSagas is for the API, whose list has each saga's steps.
func (c *Console) listWholeSagas(r request) (console.Page[compensate.Whole], error) {
	found, err := c.listSagas(r)
	listed := console.Page[compensate.Whole]{Next: found.Next}
	for _, s := range found.Items {
		switch whole, err := c.Queries.WholeSaga(r.Context(), r.reviewer, s.ID); {
		case errors.Is(err, refusal.NoSuchSaga): // it has just been deleted
		case err != nil:
			return listed, err
		case whole.State == s.State || r.query.Get("state") == "":
			listed.Items = append(listed.Items, whole)
		}
	}
	return listed, err
}

// describeSaga includes the changes that held its undos back.
func (c *Console) describeSaga(r request, s *compensate.Whole) (wire.AdminSaga, error) {
	described := wire.NewAdminSaga(s)
	changes, err := c.Queries.Changes(r.Context(), s)
	for _, change := range changes {
		described.Changes = append(described.Changes, wire.Change(change))
	}
	return described, err
}
