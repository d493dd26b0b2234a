package proxy

import "github.com/go-chi/chi/v5"

// Router has every route, and can serve none.
func Router() chi.Routes { return ownRouter() }
