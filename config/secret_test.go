package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSecretFollowsItsFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "token")
	synctest.Test(t, func(t *testing.T) {
		write(t, file, "\ufeffone\r\n")
		text := `upstreams: {shop: {url: "http://127.0.0.1:9000", headers: {Authorization: "Bearer ${file:token}"}}}`
		c, problems := Parse(filepath.Join(dir, "gateway.yaml"), []byte(text), testOptions)
		if problems != nil {
			t.Fatal(problems)
		}
		secret := c.Upstreams["shop"].Headers["Authorization"]
		settlesOn := func(what, want string) {
			t.Helper()
			time.Sleep(rereadAfter)
			var readers sync.WaitGroup
			for range 8 {
				readers.Go(func() { secret.Value() })
			}
			readers.Wait()
			equal(t, what, secret.Value(), want)
		}
		write(t, file, "two\n")
		equal(t, "at once", secret.Value(), "Bearer one")
		settlesOn("changed", "Bearer two")
		write(t, file, "\n")
		settlesOn("emptied", "Bearer two")
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		settlesOn("removed", "Bearer two")
		write(t, file, "three")
		settlesOn("restored", "Bearer three")
	})
}

func TestSecretIsNeverPrinted(t *testing.T) {
	agent := mustParse(t, read(t, "testdata/shop.yaml")).Agents["support-bot"]
	encoded, err := json.Marshal(agent)
	printed := fmt.Sprintf("%v %+v %#v %s %q %s", agent, agent, agent, agent.Tokens[0], agent.Tokens[0], encoded)
	if err != nil || strings.Contains(printed, "s3cret") || agent.Tokens[0].Value() != "bot-s3cret" {
		t.Errorf("%s, %v", printed, err)
	}
}
