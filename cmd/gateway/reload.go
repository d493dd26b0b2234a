package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"toolgate/internal/server"
	"toolgate/internal/store"
)

// watchEvery is how often the config file is compared. Reading it, unlike a
// file-system watch, sees an editor's rename and a swapped symlink alike.
const watchEvery = 500 * time.Millisecond

// watchedFile notices when a file has changed and come to rest.
type watchedFile struct {
	path         string
	loaded, seen []byte
}

func watchFile(path string) *watchedFile {
	content, _ := os.ReadFile(path) // loading it reports any error
	return &watchedFile{path: path, loaded: content, seen: content}
}

// changed waits for two equal readings, because half of a file that is being
// written may be a valid config that lacks its last rules.
func (f *watchedFile) changed() bool {
	content, _ := os.ReadFile(f.path)
	settled := bytes.Equal(content, f.seen)
	f.seen = content
	if !settled || bytes.Equal(content, f.loaded) {
		return false
	}
	f.loaded = content
	return true
}

// retryEvery is the pause before settings that the store could not record are tried again.
const retryEvery = 2 * time.Second

func reloadUntilDone(ctx context.Context, srv *server.Server, file *watchedFile, hangups <-chan os.Signal, load func() (server.Settings, error)) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var retry <-chan time.Time
	var settings server.Settings
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-retry: // with the same settings, since the file may be half written by now
		case <-hangups:
			*file = *watchFile(file.path)
			settings, err = load()
		case <-ticker.C:
			if !file.changed() {
				continue
			}
			settings, err = load()
		}
		if retry = nil; err != nil {
			srv.ReportFailedReload(err)
		} else if errors.Is(srv.Reload(ctx, settings), store.ErrUnavailable) {
			retry = time.After(retryEvery)
		}
	}
}
