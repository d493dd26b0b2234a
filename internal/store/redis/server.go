package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"toolgate/config"
)

const oldestVersion = 7

// checkServer refuses a server whose settings could lose acknowledged changes.
// Hosted servers often block CONFIG, so INFO is asked for all that it tells.
func checkServer(ctx context.Context, server redis.UniversalClient, cfg *config.Redis, log zerolog.Logger) error {
	if err := server.Ping(ctx).Err(); err != nil {
		return err
	}
	info := redis.NewInfoCmd(ctx, "INFO")
	if err := server.Process(ctx, info); !answered(err) {
		return err
	}
	if err := checkKind(info, cfg); err != nil {
		return err
	}
	configured, err := server.ConfigGet(ctx, "*append*").Result()
	if !answered(err) {
		return err
	}

	var problems []error
	var unchecked []string
	require := func(name, got, want, remedy string) {
		if got == "" {
			unchecked = append(unchecked, name+" "+want)
		} else if got != want {
			problems = append(problems, fmt.Errorf("its %s is %q; set it to %q%s", name, got, want, remedy))
		}
	}
	// The volatile policies evict only keys that expire, and none of the store's does.
	if policy := info.Item("Memory", "maxmemory_policy"); !strings.HasPrefix(policy, "volatile-") {
		require("maxmemory-policy", policy, "noeviction", ", or Redis may drop records and a write may run twice")
	}
	if !cfg.AllowLoss {
		const remedy = ", or set redis.allow_loss to accept that a crash loses recent changes"
		appendOnly := map[string]string{"0": "no", "1": "yes"}[info.Item("Persistence", "aof_enabled")]
		require("appendonly", cmp.Or(configured["appendonly"], appendOnly), "yes", remedy)
		require("appendfsync", configured["appendfsync"], "always", remedy)
		require("no-appendfsync-on-rewrite", configured["no-appendfsync-on-rewrite"], "no", remedy)
	}
	if len(unchecked) > 0 {
		log.Warn().Strs("settings", unchecked).Msg("Redis blocks CONFIG or INFO; make sure yourself that it has these settings")
	}
	return errors.Join(problems...)
}

// checkKind refuses a server that is not of the kind that the config describes.
func checkKind(info *redis.InfoCmd, cfg *config.Redis) error {
	version := info.Item("Server", "redis_version")
	mode := cmp.Or(info.Item("Server", "redis_mode"), info.Item("Server", "server_mode")) // the second is Valkey's
	major, _, _ := strings.Cut(version, ".")
	switch n, err := strconv.Atoi(major); {
	case err == nil && n < oldestVersion:
		return fmt.Errorf("it is version %s; version %d or later is needed", version, oldestVersion)
	case mode == "sentinel":
		return errors.New("it is a Sentinel; set redis.sentinel.master")
	case mode == "cluster" && !cfg.Cluster:
		return errors.New("it is a node of a cluster; set redis.cluster")
	case info.Item("Replication", "role") == "slave":
		return errors.New("it is a replica; give the address of its primary")
	}
	return nil
}

// answered reports whether the server replied, if only to refuse the command.
func answered(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	return err == nil || refused
}
