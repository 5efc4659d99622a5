//go:build !unix

package datafile

// Adopt has nothing to do where a file inherits its folder's permissions.
func Adopt(string) {}

// Match has nothing to do either.
func Match(_, _ string) {}
