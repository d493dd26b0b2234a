package login

import (
	"fmt"
	"time"

	"toolgate/config"
	"toolgate/internal/records"
)

// needOf says why someone must log in again, or nothing. The access token may be good for a while yet.
func needOf(up *config.Upstream, l *records.Login, now time.Time) records.LoginNeed {
	switch {
	case l == nil:
		return records.NotLoggedIn
	case !isFor(up, l):
		return records.LoginOutdated
	case l.Ended != "":
		return l.Ended
	case l.RefreshToken != "" || isRefreshing(l, now):
		return ""
	case l.Claim != nil:
		return records.RefreshUnknown
	case isUsable(l, now):
		return ""
	case l.AccessToken == "":
		return records.LoginRejected
	default:
		return records.LoginExpired
	}
}

func isUsable(l *records.Login, now time.Time) bool {
	return l.AccessToken != "" && (l.ExpiresAt.IsZero() || now.Before(l.ExpiresAt))
}

// Cause words the need, to follow "because".
func (s Status) Cause() string { return causeOf(s.Need) }

func causeOf(need records.LoginNeed) string {
	switch need {
	case records.NotLoggedIn:
		return "nobody is logged in"
	case records.LoginOutdated:
		return "its url, client_id or scopes have changed since the last one"
	case records.LoginExpired:
		return "its token has expired, and came with no refresh token"
	case records.LoginRejected:
		return "it has rejected its token, which came with no refresh token"
	case records.RefreshRefused:
		return "its authorization server has refused to refresh the token"
	case records.RefreshUnknown:
		return "a refresh got no trustworthy answer, and its token may have been spent"
	default:
		return string(need)
	}
}

// needsLogin is what an agent is told.
func needsLogin(name string, need records.LoginNeed) error {
	return fmt.Errorf("it needs a login, because %s; have someone run `gateway login %s`", causeOf(need), name)
}
