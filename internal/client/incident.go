package client

import (
	"context"
	"net/http"
	"net/url"

	"toolgate/internal/call"
	"toolgate/internal/wire"
)

// This file has the routes that end an incident: pauses, rewinds and decisions on many calls.

const (
	pausesPath  = "/api/v1/pauses"
	rewindsPath = "/api/v1/rewinds"
)

// Pause stops calls.
func (a Admin) Pause(ctx context.Context, asked wire.PauseRequest) (wire.Pause, error) {
	return post[wire.Pause](ctx, a.endpoint, pausesPath, asked)
}

// Resume lifts a pause, and returns it.
func (a Admin) Resume(ctx context.Context, id string) (wire.Pause, error) {
	return ask[wire.Pause](ctx, a.endpoint, http.MethodDelete, pausesPath+"/"+url.PathEscape(id), nil)
}

// Pauses returns all the pauses in force.
func (a Admin) Pauses(ctx context.Context) (wire.List[wire.Pause], error) {
	return ask[wire.List[wire.Pause]](ctx, a.endpoint, http.MethodGet, pausesPath, nil)
}

// RewindCandidates returns all the writes that match the filters and have run, or may have.
func (a Admin) RewindCandidates(ctx context.Context, filters url.Values) ([]call.ID, error) {
	found, err := ask[wire.List[call.ID]](ctx, a.endpoint, http.MethodGet, rewindsPath+"/candidates?"+filters.Encode(), nil)
	return found.Items, err
}

// PreviewRewind says what Rewind would do about each call.
func (a Admin) PreviewRewind(ctx context.Context, ids []call.ID) (wire.RewindPreview, error) {
	return post[wire.RewindPreview](ctx, a.endpoint, rewindsPath, wire.RewindRequest{Selection: wire.Selection{Calls: ids}, DryRun: true})
}

// Rewind starts to undo calls. The manifest is their preview's, or empty.
func (a Admin) Rewind(ctx context.Context, ids []call.ID, manifest, comment string) (wire.AdminSaga, error) {
	return post[wire.AdminSaga](ctx, a.endpoint, rewindsPath, wire.RewindRequest{Selection: wire.Selection{Calls: ids}, Manifest: manifest, Comment: comment})
}

// ResolveAll says how unknown calls ended.
func (a Admin) ResolveAll(ctx context.Context, ids []call.ID, said wire.Statement) (wire.List[wire.CallReport], error) {
	return post[wire.List[wire.CallReport]](ctx, a.endpoint, "/api/v1/calls/resolve", wire.BulkStatement{Selection: wire.Selection{Calls: ids}, Statement: said})
}

// ReconcileAll probes unknown calls now.
func (a Admin) ReconcileAll(ctx context.Context, ids []call.ID) (wire.List[wire.CallReport], error) {
	return post[wire.List[wire.CallReport]](ctx, a.endpoint, "/api/v1/calls/reconcile", wire.Selection{Calls: ids})
}
