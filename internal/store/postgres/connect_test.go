package postgres

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/pgtest"
	"toolgate/internal/dev/storetest"
)

func TestNoErrorHasThePassword(t *testing.T) {
	t.Parallel()
	at := pgtest.Shared(t).Addr()
	for url, want := range map[string]string{
		"postgres://gateway:hunter2@AT/postgres":                          "password authentication failed",
		"postgresql://gateway@AT/postgres?password=hunter2":               "password authentication failed",
		"postgres://gateway:12/hunter2@AT/postgres":                       "percent-encode",
		"postgres://gateway:x@hunter2@AT/postgres":                        "percent-encode",
		"postgres://gateway:1?hunter2@AT/postgres":                        "percent-encode",
		"postgres://gateway:%hunter2@AT/postgres":                         "percent-encode",
		"postgres://gateway:hunter2@AT/postgres?sslmode=requir":           "sslmode is invalid",
		"postgres://AT/postgres?sslmode=requir":                           "sslmode is invalid",
		"postgres://gateway:hunter2@AT/postgres?sslrootcert=/no/such.pem": "/no/such.pem",
		"postgres://AT/postgres?password=x&hunter2":                       "percent-encode",
		"postgres://gateway:hunter2":                                      "percent-encode",
		"postgres://gateway:hunter2/postgres":                             "percent-encode",
		"postgres://gateway@AT/postgres&password=hunter2":                 "must be postgres://",
		"postgres://AT/postgres?user=gateway;Password=hunter2":            "must be postgres://",
		"postgres://gateway%3Ahunter2@AT/postgres":                        "must be postgres://",
		"postgres://gateway@AT/postgres?pwd=hunter2&sslmode=requir":       "sslmode is invalid",
		"host=127.0.0.1 password=hunter2":                                 "must be postgres://",
	} {
		cfg := &config.PostgreSQL{URL: config.NewSecret(strings.Replace(url, "AT", at, 1))}
		if message := wantRefusal(t, cfg, want); strings.Contains(message, "hunter2") {
			t.Errorf("%s gave %s", url, message)
		}
	}
}

func TestAParameterForAnotherDriverIsNamed(t *testing.T) {
	t.Parallel()
	for _, parameter := range []string{"pgbouncer=true", "schema=public", "keepalives=1"} {
		name, _, _ := strings.Cut(parameter, "=")
		cfg := pgtest.NewSchema(pgtest.Shared(t).URL() + "&" + parameter)
		if message := wantRefusal(t, cfg, "remove that parameter from postgres.url"); !strings.Contains(message, `"`+name+`"`) {
			t.Errorf("%s gave %s", parameter, message)
		}
	}
}

func TestThePasswordKeyReplacesTheURLs(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	cfg := pgtest.NewSchema(" postgresql://gateway:old@" + server.Addr() + "/postgres\n")
	cfg.Password = config.NewSecret(server.Password())
	storetest.WantClaims(t, mustOpen(t, cfg))
}

func TestThroughAPooler(t *testing.T) {
	t.Parallel()
	for mode, hears := range map[pgtest.PoolMode]bool{pgtest.Session: true, pgtest.Transaction: false} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			url := pgtest.Shared(t).StartPooler(mode)
			cfg := pgtest.NewSchema(url)
			var log bytes.Buffer
			s, err := Open(t.Context(), cfg, zerolog.New(zerolog.SyncWriter(&log)))
			one, two := storetest.Opened(t, s, err), mustOpen(t, cfg)
			if warned := strings.Contains(log.String(), "pooler in transaction mode"); warned == hears {
				t.Errorf("the log is %q", log.String())
			}
			wantGatewaysToAgree(t, one, two)
			if hears {
				wantTopicsToPass(t, two, one)
			}
		})
	}
}
