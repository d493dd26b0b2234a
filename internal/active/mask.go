package active

import (
	"toolgate/config"
	"toolgate/internal/mask"
	"toolgate/rules"
)

// Masker returns what applies a mask; nil for one that hides nothing.
func (s *Setup) Masker(m rules.Mask) *mask.Masker {
	var secrets *mask.Secrets
	if m.Secrets {
		secrets = s.secrets
	}
	return mask.New(m.Fields, secrets, int64(s.Config.Limits.Body))
}

// WidestMask hides all that any tool of an upstream does. It is for what cannot be traced to one of them.
func (s *Setup) WidestMask(upstream string) rules.Mask { return s.widestMasks[upstream] }

// AuthCredentials returns the secrets and tokens of an upstream's `auth`, which its answers may quote.
func (s *Setup) AuthCredentials(up *config.Upstream) []string { return s.secrets.OfAuth(up) }
