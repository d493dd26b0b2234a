package web

import (
	"toolgate/internal/pause"
	"toolgate/internal/wire"
)

func (c *Console) postPause(r request) (*pause.Pause, error) {
	var asked wire.PauseRequest
	if err := readJSON(r.Request, &asked); err != nil {
		return nil, err
	}
	return c.Decisions.Pause(r.Context(), r.reviewer, pause.Request{Scope: asked.Scope(), All: asked.All, Comment: asked.Comment})
}

func (c *Console) deletePause(r request) (*pause.Pause, error) {
	return c.Decisions.Resume(r.Context(), r.reviewer, r.id)
}

// getPauses has only one page, since all pauses are one record.
func (c *Console) getPauses(r request) (list wire.List[wire.Pause], _ error) {
	pauses, err := c.Queries.Pauses(r.Context(), r.reviewer)
	for _, p := range pauses {
		described := wire.NewPause(&p.Pause)
		described.MatchesNothing = p.MatchesNothing()
		list.Items = append(list.Items, described)
	}
	return list, err
}
