package web_test

// These routes name their subjects in a body or a query, or act on a pause, none of which
// TestEveryRouteAsEveryKindOfUser makes. So it checks only who gets as far as
// being told that. Their rights within tenants are tested in e2e/api_test.go.
func init() {
	const nothingNamed = "ss(400)f(400)(400)(400)(400)"
	access["GET /api/v1/pauses"] = "ssyyyyyy"
	access["POST /api/v1/pauses"] = nothingNamed
	access["DELETE /api/v1/pauses/{id}"] = "ssnnnnnn"
	access["POST /api/v1/calls/resolve"] = "ss(400)(400)(400)(400)(400)(400)"
	access["POST /api/v1/calls/reconcile"] = nothingNamed
	access["POST /api/v1/rewinds"] = nothingNamed
	access["GET /api/v1/rewinds/candidates"] = "ss(400)(400)(400)(400)(400)(400)"
}
