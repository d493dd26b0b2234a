package web

import (
	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/review"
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

func (c *Console) previewGrant(r request) (*review.GrantPreview, error) {
	asked, err := wire.ReadGrantQuery(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	offer, err := asked.Offer()
	if err != nil {
		return nil, err
	}
	return c.Decisions.PreviewGrant(r.Context(), r.reviewer, r.callID(), *offer)
}

func describeGrantPreview(p *review.GrantPreview) wire.GrantPreview {
	return wire.GrantPreview{
		Covers: p.Sentence, Offer: wire.NewGrantOffer(&p.Offer), Bounds: wire.NewGrantOffer(&approvals.Offer{For: p.Bounds.For, Calls: p.Bounds.Calls}),
		CanVary: p.CanVary, WouldGive: p.Given, Releases: p.Releases, ReleasesMore: p.ReleasesMore,
	}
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
