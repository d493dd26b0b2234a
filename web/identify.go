package web

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"toolgate/approvals"
	"toolgate/internal/signin"
)

// identify finds the reviewer by a bearer token, or else by a session.
func (c *Console) identify(r *http.Request) (approvals.Reviewer, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(token)
		for _, reviewer := range c.config().Reviewers {
			if isSecret(token, reviewer.Token.Value()) {
				return approvals.Configured(reviewer), nil
			}
		}
		if c.isLinkToken(token) {
			return approvals.Operator(), nil
		}
	}
	if token := c.cookie(r, sessionCookie); token != "" {
		return c.Sessions.Reviewer(r.Context(), token)
	}
	return approvals.Reviewer{}, signin.ErrNotSignedIn
}

func (c *Console) isLinkToken(token string) bool {
	return !c.config().HasReviewers() && isSecret(token, c.linkToken)
}

func isSecret(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
