//go:build unix

package datafile

import (
	"os"
	"path/filepath"
	"syscall"
)

// Adopt gives what root has just made to the owner of its folder. It goes through
// one handle of the folder and follows no link, since that owner can rename things meanwhile.
func Adopt(path string) {
	if os.Geteuid() != 0 {
		return
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer folder.Close()
	if info, err := folder.Stat("."); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			// A root that may not give files away, as in a confined container, is the service itself.
			_ = folder.Lchown(filepath.Base(path), int(owner.Uid), int(owner.Gid))
		}
	}
}
