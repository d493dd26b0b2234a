package web

import (
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/wire"
)

func describeGrant(g console.GrantInUse) wire.Grant {
	described := wire.NewGrant(g.Grant)
	described.Used, described.Lapsed = g.Used, g.Lapsed
	return described
}

// getGrants has only one page.
func (c *Console) getGrants(r request) (list wire.List[wire.Grant], _ error) {
	grants, err := c.Queries.LiveGrants(r.Context(), r.reviewer)
	for _, g := range grants {
		list.Items = append(list.Items, describeGrant(g))
	}
	return list, err
}

func (c *Console) revokeGrant(r request) (console.GrantInUse, error) {
	revoked, used, err := c.Decisions.RevokeGrant(r.Context(), r.reviewer, r.id)
	return console.GrantInUse{Grant: revoked, Used: used}, err
}

func (c *Console) postAmend(r request) (*call.Call, error) {
	var offer wire.CounterOffer
	if err := readJSON(r.Request, &offer); err != nil {
		return nil, err
	}
	return c.Decisions.Amend(r.Context(), r.reviewer, r.callID(), offer.Fingerprint, offer.Changes, offer.Comment)
}
