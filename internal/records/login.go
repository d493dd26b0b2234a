package records

import (
	"time"

	"golang.org/x/oauth2"

	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Both tables are by the upstream's name.
var (
	Logins = txn.Table[Login]{Prefix: 'J', Watched: true}
	// LoginAttempts has the latest login that was begun, until the browser comes back.
	LoginAttempts = txn.Table[LoginAttempt]{Prefix: 'j'}
)

// Login is the tokens that a person has got for an MCP server.
type Login struct {
	// Settings digests the upstream's URL, client and scopes. Under others the tokens are not used.
	Settings request.Digest `cbor:"1,keyasint"`
	Client   LoginClient    `cbor:"2,keyasint"`
	// Reviewer is empty for a login that was made while no gateway ran.
	Reviewer string    `cbor:"3,keyasint,omitempty"`
	At       time.Time `cbor:"4,keyasint"`

	// AccessToken is empty once the upstream has rejected it. ExpiresAt is zero if the server gave no time.
	AccessToken string    `cbor:"5,keyasint,omitempty"`
	ExpiresAt   time.Time `cbor:"6,keyasint"`

	// RefreshToken is here only while it is known to be unspent. RefreshAt is when to spend it; zero waits for a 401.
	RefreshToken string    `cbor:"7,keyasint,omitempty"`
	RefreshAt    time.Time `cbor:"8,keyasint"`
	// Claim is set while a replica has begun a refresh, and has not said what came of it.
	Claim *RefreshClaim `cbor:"9,keyasint,omitempty"`
	// Failures counts the refreshes since the last that gave tokens.
	Failures int `cbor:"10,keyasint,omitempty"`
	// Reusable says that the last refresh left its refresh token good, so the next does not spend it either.
	Reusable bool `cbor:"12,keyasint,omitempty"`

	// Ended is set once the ledger has been told that the login cannot be renewed.
	Ended LoginNeed `cbor:"11,keyasint,omitempty"`
}

// RefreshClaim is one replica's turn to refresh. After its Deadline the replica is taken for lost.
type RefreshClaim struct {
	ID       store.Version `cbor:"1,keyasint"`
	Deadline time.Time     `cbor:"2,keyasint"`
}

// LoginClient is the gateway as an authorization server knows it.
type LoginClient struct {
	ID string `cbor:"1,keyasint"`
	// Secret is the one that registration gave. A configured client's stays in the config.
	Secret        string           `cbor:"2,keyasint,omitempty"`
	AuthStyle     oauth2.AuthStyle `cbor:"3,keyasint"`
	TokenURL      string           `cbor:"4,keyasint"`
	RevocationURL string           `cbor:"5,keyasint,omitempty"`
	// Resource is the MCP server's name for itself, to which its tokens are limited.
	Resource string `cbor:"6,keyasint"`
	Issuer   string `cbor:"7,keyasint"`
}

// LoginAttempt is what must be remembered while a person is in their browser.
type LoginAttempt struct {
	Settings  request.Digest `cbor:"1,keyasint"`
	Client    LoginClient    `cbor:"2,keyasint"`
	Reviewer  string         `cbor:"3,keyasint,omitempty"`
	ExpiresAt time.Time      `cbor:"4,keyasint"`
	Callback  string         `cbor:"5,keyasint"`
	State     string         `cbor:"6,keyasint"`
	Verifier  string         `cbor:"7,keyasint"`
	// NamesIssuer says that the server has promised to name itself in the callback, as in RFC 9207.
	NamesIssuer bool `cbor:"9,keyasint,omitempty"`
}

// LoginNeed is why an upstream needs a new login. The ledger and the admin API show it.
type LoginNeed string

const (
	NotLoggedIn LoginNeed = "not_logged_in"
	// LoginOutdated is a login that was made under other settings.
	LoginOutdated LoginNeed = "settings_changed"
	// LoginExpired and LoginRejected are the ends of an access token that came with no refresh token.
	LoginExpired  LoginNeed = "token_expired"
	LoginRejected LoginNeed = "token_rejected"
	// RefreshRefused is the authorization server's own word that the login is over.
	RefreshRefused LoginNeed = "refresh_refused"
	// RefreshUnknown means that the refresh token may have been spent, and its successor has not been stored.
	RefreshUnknown LoginNeed = "refresh_unknown"
)
