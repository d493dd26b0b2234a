package vault_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/vault"
)

func secretPath(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "secret") }

func secretsOf(t *testing.T, cfg *config.Config) vault.Secrets {
	t.Helper()
	secrets, err := vault.SecretsOf(cfg)
	check(t, err)
	return secrets
}

// filesIn returns the names in a folder, separated by spaces.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(dir), "*")
	check(t, err)
	return strings.Join(names, " ")
}

func TestGenerateWritesOnePrivateFile(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir()}
	check(t, vault.Generate(cfg))
	equal(t, "the files", filesIn(t, cfg.DataDir), "secret")
	if runtime.GOOS != "windows" { // which has no such permissions
		info, err := os.Stat(secretPath(cfg))
		check(t, err)
		equal(t, "its permissions", info.Mode().Perm(), 0o600)
	}
}

func TestGeneratedSecretsAreLongAndDiffer(t *testing.T) {
	one, other := &config.Config{DataDir: t.TempDir()}, &config.Config{DataDir: t.TempDir()}
	check(t, vault.Generate(one))
	check(t, vault.Generate(other))
	secret := secretsOf(t, one).Current
	equal(t, "it has 256 bits, at 5 to a character", len(secret)*5 >= 256, true)
	equal(t, "they are the same", secret == secretsOf(t, other).Current, false)
}

func TestGenerateKeepsTheSecretThatIsThere(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir()}
	check(t, vault.Generate(cfg))
	first := secretsOf(t, cfg)
	check(t, vault.Generate(cfg))
	equal(t, "the secrets", secretsOf(t, cfg), first)
}

func TestGenerateWritesNothingWhenTheConfigGivesASecret(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir(), Secret: config.NewSecret("configured")}
	check(t, vault.Generate(cfg))
	equal(t, "the files", filesIn(t, cfg.DataDir), "")
}

func TestGenerateReportsAMissingDataFolder(t *testing.T) {
	wantError(t, vault.Generate(&config.Config{DataDir: filepath.Join(t.TempDir(), "missing")}), fs.ErrNotExist)
}

func TestTheConfigsSecretsComeBeforeTheGeneratedOne(t *testing.T) {
	for name, c := range map[string]struct {
		secret, previous, file string
		want                   vault.Secrets
	}{
		"only the file":                  {"", "", "generated\n", vault.Secrets{Current: "generated"}},
		"only a secret":                  {"configured", "", "", vault.Secrets{Current: "configured"}},
		"a secret replaces the file":     {"configured", "", "generated\n", vault.Secrets{Current: "configured", Previous: "generated"}},
		"the file replaces a secret":     {"", "previous", "generated\n", vault.Secrets{Current: "generated", Previous: "previous"}},
		"two secrets leave the file out": {"configured", "previous", "generated\n", vault.Secrets{Current: "configured", Previous: "previous"}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := &config.Config{DataDir: t.TempDir(), Secret: config.NewSecret(c.secret), PreviousSecret: config.NewSecret(c.previous)}
			if c.file != "" {
				check(t, os.WriteFile(secretPath(cfg), []byte(c.file), 0o600))
			}
			equal(t, "the secrets", secretsOf(t, cfg), c.want)
		})
	}
}

func TestAMissingSecretFileIsAnError(t *testing.T) {
	_, err := vault.SecretsOf(&config.Config{DataDir: t.TempDir()})
	wantError(t, err, fs.ErrNotExist)
}

func TestABlankSecretFileIsAnErrorAndIsNotReplaced(t *testing.T) {
	cfg := &config.Config{DataDir: t.TempDir()}
	check(t, os.WriteFile(secretPath(cfg), []byte(" \n"), 0o600))
	check(t, vault.Generate(cfg))
	if _, err := vault.SecretsOf(cfg); err == nil || !strings.Contains(err.Error(), secretPath(cfg)+" is empty") {
		t.Fatalf("got the error %v, want one that names the empty file", err)
	}
}
