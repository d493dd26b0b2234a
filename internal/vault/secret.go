package vault

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"toolgate/config"
	"toolgate/internal/disk"
)

// secretFile holds the generated secret, in the data folder.
const secretFile = "secret"

// SecretsOf returns a config's secrets. Where it gives none, the generated one
// is used; where it gives one, the generated one serves as the previous.
func SecretsOf(cfg *config.Config) (Secrets, error) {
	secrets := Secrets{Current: cfg.Secret.Value(), Previous: cfg.PreviousSecret.Value()}
	text, err := os.ReadFile(filepath.Join(cfg.DataDir, secretFile))
	generated := strings.TrimSpace(string(text))
	switch {
	case secrets.Current != "":
		if secrets.Previous == "" {
			secrets.Previous = generated
		}
	case err != nil:
		return Secrets{}, fmt.Errorf("reading the generated secret: %w", err)
	case generated == "":
		return Secrets{}, fmt.Errorf("the file %s is empty", filepath.Join(cfg.DataDir, secretFile))
	default:
		secrets.Current = generated
	}
	return secrets, nil
}

// Generate writes a secret into the data folder, unless the config gives one or
// it is there already. The caller must hold the store's lock.
func Generate(cfg *config.Config) error {
	path := filepath.Join(cfg.DataDir, secretFile)
	if _, err := os.Stat(path); cfg.Secret.IsSet() || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Synced and renamed into place: a crash must not leave a store whose root
	// key is wrapped by a secret that never reached the disk.
	file, err := os.CreateTemp(cfg.DataDir, secretFile)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return disk.SyncFolder(cfg.DataDir)
}
