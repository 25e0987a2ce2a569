package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// lockName is locked while a run uses the directory. It also marks the directory as safe to empty.
const lockName = "tenantzone-dev.lock"

// state is the directory of one run.
type state struct {
	dir  string
	lock *os.File
}

// claimState locks dir and empties it. It refuses a directory that is in use, or that holds someone else's files.
func claimState(dir string) (*state, error) {
	if dir == "" {
		repo, err := stack.Repo()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(repo, ".dev")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	isLock := func(entry fs.DirEntry) bool { return entry.Name() == lockName }
	if len(entries) > 0 && !slices.ContainsFunc(entries, isLock) {
		return nil, fmt.Errorf("%s holds files that this program did not make, and a start would delete them: "+
			"move them, or name another -dir", dir)
	}

	s := &state{dir: dir}
	if s.lock, err = os.OpenFile(s.path(lockName), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, err
	}
	err = syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another `make dev` or `make demo` is using %s: stop it with Ctrl-C first", dir)
	}
	for _, entry := range slices.DeleteFunc(entries, isLock) {
		if err == nil {
			err = os.RemoveAll(s.path(entry.Name()))
		}
	}
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

func (s *state) path(name ...string) string {
	return filepath.Join(append([]string{s.dir}, name...)...)
}

// release leaves the files, for their logs.
func (s *state) release() { _ = s.lock.Close() }
