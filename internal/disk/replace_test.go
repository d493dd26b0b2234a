//go:build unix

package disk

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceKeepsTheModeAndALink(t *testing.T) {
	folder := t.TempDir()
	file, link := filepath.Join(folder, "file"), filepath.Join(folder, "link")
	for _, err := range []error{os.WriteFile(file, []byte("old"), 0o600), os.Chmod(file, 0o640), os.Symlink("file", link), Replace(link, []byte("new"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(file)
	info, _ := os.Stat(file)
	target, _ := os.Readlink(link)
	left, _ := os.ReadDir(folder)
	if string(content) != "new" || info.Mode() != 0o640 || target != "file" || len(left) != 2 {
		t.Errorf("the file has %q and the mode %v, the link leads to %q, and the folder has %v", content, info.Mode(), target, left)
	}
}
