package manifest

import (
	"net/url"

	"toolgate/config"
)

// auth says as whom an upstream is called, and where credentials are sent.
type auth struct {
	OAuth2 *oauthClient `json:"oauth2,omitzero"`
	AWS    *awsKey      `json:"aws,omitzero"`
	Login  *oauthClient `json:"login,omitzero"`
}

type oauthClient struct {
	TokenURL string            `json:"token_url,omitzero"`
	ClientID string            `json:"client_id,omitzero"`
	Secret   secret            `json:"client_secret,omitzero"`
	Scopes   []string          `json:"scopes,omitempty"`
	Params   map[string]string `json:"params,omitempty"`
	// Roles are those that may log in.
	Roles []string `json:"roles,omitempty"`
}

type awsKey struct {
	Region       string `json:"region"`
	Service      string `json:"service"`
	AccessKey    secret `json:"access_key,omitzero"`
	SecretKey    secret `json:"secret_key,omitzero"`
	SessionToken secret `json:"session_token,omitzero"`
}

func buildAuth(a *config.Auth) (built auth) {
	if a == nil {
		return built
	}
	if o := a.OAuth2; o != nil {
		built.OAuth2 = &oauthClient{TokenURL: o.TokenURL.Text, ClientID: o.ClientID, Secret: presence(o.ClientSecret), Scopes: set(o.Scopes), Params: o.Params}
	}
	if k := a.AWS; k != nil {
		built.AWS = &awsKey{Region: k.Region, Service: k.Service, AccessKey: presence(k.AccessKey), SecretKey: presence(k.SecretKey), SessionToken: presence(k.SessionToken)}
	}
	if l := a.Login; l != nil {
		built.Login = &oauthClient{ClientID: l.ClientID, Secret: presence(l.ClientSecret), Scopes: set(l.Scopes), Roles: set(l.Roles)}
	}
	return built
}

// withoutPassword shows a proxy's scheme and host, or only that there is one if it cannot be read.
func withoutPassword(proxy config.Secret) secret {
	if address, err := url.Parse(proxy.Value()); err == nil && address.Host != "" {
		return secret(address.Scheme + "://" + address.Host)
	}
	return presence(proxy)
}
