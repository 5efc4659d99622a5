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

// Match takes from the file that has a suffix after another's name the permissions
// which that one lacks. If root has made it, it gets that one's owner too.
func Match(path, suffix string) {
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer folder.Close()
	name := filepath.Base(path) + suffix
	model, modelErr := os.Stat(path)
	file, err := folder.Lstat(name)
	if modelErr != nil || err != nil || !file.Mode().IsRegular() || file.Sys().(*syscall.Stat_t).Nlink != 1 {
		return
	}
	// Each fails only if another user made the file.
	if file.Mode().Perm()&^model.Mode().Perm() != 0 {
		_ = folder.Chmod(name, model.Mode().Perm()|0o600)
	}
	if owner := model.Sys().(*syscall.Stat_t); file.Sys().(*syscall.Stat_t).Uid == 0 && owner.Uid != 0 {
		_ = folder.Lchown(name, int(owner.Uid), int(owner.Gid))
	}
}
