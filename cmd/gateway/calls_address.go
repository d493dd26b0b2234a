package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"toolgate/config"
	"toolgate/internal/client"
)

// The variables by which a reviewer finds the admin API.
const (
	adminURLVar   = "GATEWAY_ADMIN_URL"
	adminTokenVar = "GATEWAY_ADMIN_TOKEN"
)

// clientConfig reads the config for what a client needs, which takes no secrets but its own.
func clientConfig(cmd *cobra.Command, needed ...string) (*config.Config, error) {
	cfg, problems := config.Load(configPath(cmd), config.Options{AllowUnset: true, Needed: needed})
	if _, err := os.Stat(configPath(cmd)); errors.Is(err, fs.ErrNotExist) && !cmd.Flag("config").Changed {
		// As for "serve --upstream", the defaults apply.
		cfg, problems = config.ForUpstream("http://localhost")
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return cfg, nil
}

func checkGatewayURL(given string) error {
	if u, err := url.Parse(given); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("the gateway's URL starts with http:// or https://, and has no credentials or query")
	}
	return nil
}

// gatewayURL checks the URL that was given, or else finds one of the config's listeners.
func gatewayURL(given string, load func() (*config.Config, error), listener func(*config.Config) (address string, secure bool)) (string, error) {
	if given != "" {
		return given, checkGatewayURL(given)
	}
	cfg, err := load()
	if err != nil {
		return "", err
	}
	address, secure := listener(cfg)
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "0" || strings.Contains(address, "${") {
		return "", fmt.Errorf("the config listens on %q, which does not say where the gateway is; give --url", address)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if secure {
		return "https://" + net.JoinHostPort(host, port), nil
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

// adminFlags say where the admin API is, and who calls it.
type adminFlags struct {
	url, token, reviewer string
}

func (f *adminFlags) add(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.url, "url", "", "the admin `URL`, or a sign-in link (default $"+adminURLVar+", or from the config)")
	flags.StringVar(&f.token, "token", "", "a reviewer's `token` (default $"+adminTokenVar+", or from the config)")
	flags.StringVar(&f.reviewer, "as", "", "use the token of this `reviewer` in the config")
	cmd.MarkFlagsMutuallyExclusive("token", "as")
}

func (f *adminFlags) connect(cmd *cobra.Command) (client.Admin, error) {
	base, token, err := f.resolve(cmd)
	if err != nil {
		return client.Admin{}, exitError{code: exitUsage, cause: err}
	}
	return client.NewAdmin(base, token), nil
}

func (f *adminFlags) resolve(cmd *cobra.Command) (base, token string, err error) {
	salvaged := false
	load := func(section string) (*config.Config, error) {
		cfg, problems := clientConfig(cmd)
		if problems == nil {
			return cfg, nil
		}
		if cfg, salvaged = salvageConfig(configPath(cmd), section), true; cfg == nil {
			return nil, fmt.Errorf("%w\nTo reach the gateway without its config, give --url and --token, or set %s and %s", problems, adminURLVar, adminTokenVar)
		}
		return cfg, nil
	}
	defer func() {
		if salvaged && err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "The config has problems, which \"gateway check\" lists. Going on with the gateway at %s.\n", base)
		}
	}()

	base, linkToken, _ := strings.Cut(cmp.Or(f.url, os.Getenv(adminURLVar)), "/signin?token=")
	base, err = gatewayURL(base, func() (*config.Config, error) { return load("admin") },
		func(cfg *config.Config) (string, bool) { return cfg.Admin.Listen, cfg.Admin.TLS != nil })
	if err != nil {
		return "", "", err
	}
	if token = cmp.Or(f.token, linkToken, os.Getenv(adminTokenVar)); token != "" && f.reviewer == "" {
		return base, strings.TrimSpace(token), nil
	}
	cfg, err := load("reviewers")
	if err != nil {
		return "", "", err
	}
	token, err = reviewerToken(cfg, f.reviewer)
	return base, token, err
}

// reviewerToken returns the named reviewer's token or, with no name, the only token
// that is set. With several it fails rather than pick one, since the decision is
// recorded under that reviewer's name.
func reviewerToken(cfg *config.Config, name string) (string, error) {
	var names []string
	for _, reviewer := range cfg.Reviewers {
		if reviewer.Token.IsSet() && !strings.Contains(reviewer.Token.Value(), "${") && (name == "" || name == reviewer.Name) {
			names = append(names, reviewer.Name)
		}
	}
	slices.Sort(names)
	switch {
	case len(names) == 1:
		return cfg.Reviewers[names[0]].Token.Value(), nil
	case len(names) > 1:
		return "", fmt.Errorf("say who you are with --as: %s", strings.Join(names, ", "))
	case name != "":
		return "", fmt.Errorf("the config has no reviewer %q whose token is set here", name)
	default:
		return "", fmt.Errorf("a token is needed: set %s to a reviewer's, or give the gateway's sign-in link as --url", adminTokenVar)
	}
}

// asText turns text that starts with a byte order mark, such as the UTF-16 that
// PowerShell writes, into plain UTF-8.
func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(asText(file))
}
