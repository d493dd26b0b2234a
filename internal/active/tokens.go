package active

import (
	"context"

	"toolgate/internal/mask"
	"toolgate/internal/upstream"
)

// UseTokens makes an upstream's requests carry tokens from source, and makes each
// of them known to `mask: secrets`. It must be called before the setup is in force.
func (s *Setup) UseTokens(name string, source upstream.TokenSource) {
	s.Clients[name].UseTokens(maskedTokens{source, s.secrets, name})
}

// maskedTokens tells the masks of a token before any answer can quote it.
type maskedTokens struct {
	upstream.TokenSource
	secrets  *mask.Secrets
	upstream string
}

func (m maskedTokens) Token(ctx context.Context) (string, error) {
	token, err := m.TokenSource.Token(ctx)
	if err == nil {
		m.secrets.Learn(m.upstream, token)
	}
	return token, err
}
