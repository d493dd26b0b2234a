package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"gopkg.in/yaml.v3"

	"toolgate/internal/dev/redistest"
)

func init() { scriptCommands["compose"] = composeUp }

type composeService struct {
	Command, Ports, Volumes []string
	Environment             map[string]string
}

// compose runs the services of docker-compose.yml as plain processes, with its
// commands, variables and mounted config. Only the addresses differ: the gateways
// are at $GATEWAY_A and $ADMIN_A, and $GATEWAY_B and $ADMIN_B.
func composeUp(ts *testscript.TestScript, _ bool, _ []string) {
	root, err := filepath.Abs("../..")
	ts.Check(err)
	content, err := os.ReadFile(filepath.Join(root, "docker-compose.yml"))
	ts.Check(err)
	var file struct{ Services map[string]composeService }
	ts.Check(yaml.Unmarshal(content, &file))
	for name, service := range file.Services {
		if slices.ContainsFunc(service.Ports, func(port string) bool { return !strings.HasPrefix(port, "127.0.0.1:") }) {
			ts.Fatalf("%s publishes %q beyond loopback", name, service.Ports)
		}
	}

	// The file's own flags must make it durable, not the test server's.
	redis := redistest.Start(testOf(ts), append([]string{"--appendonly", "no", "--appendfsync", "no"}, file.Services["redis"].Command[1:]...)...)
	shop := file.Services["shop"].Command
	_, shopPort, err := net.SplitHostPort(shop[len(shop)-1])
	ts.Check(err)
	startCommand(ts, "shop.log", nil, append(slices.Clone(shop[:len(shop)-1]), freeLoopbackPort))
	await(ts, false, []string{"shop.log", `Shop: (\S+)\n`, "SHOP"})
	addresses := strings.NewReplacer("redis://redis:6379", redis.URL(), "http://shop:"+shopPort, ts.Getenv("SHOP"))

	withDefault := regexp.MustCompile(`\$\{\w+:-(.*)\}`)
	for _, letter := range []string{"A", "B"} {
		name := "gateway-" + strings.ToLower(letter)
		service := file.Services[name]
		var env []string
		for key, value := range service.Environment {
			value = addresses.Replace(withDefault.ReplaceAllString(value, "$1"))
			if strings.HasSuffix(key, "_URL") && !strings.Contains(value, "//127.0.0.1:") {
				ts.Fatalf("%s of %s names none of the services: %s", key, name, value)
			}
			env = append(env, key+"="+value)
		}
		mounted, _, _ := strings.Cut(service.Volumes[0], ":")
		startCommand(ts, name+".log", env, []string{
			"serve", "-c", filepath.Join(root, mounted), "--data-dir", ts.MkAbs(name),
			"--listen", freeLoopbackPort, "--admin-listen", freeLoopbackPort,
		})
		await(ts, false, []string{name + ".log", `Agents: +(\S+)\n`, "GATEWAY_" + letter})
		await(ts, false, []string{name + ".log", `Reviewers: (\S+)\n`, "ADMIN_" + letter})
	}
}
