// Package control is how an operator's command talks to a running server: JSON values over a Unix socket in data_dir,
// which only the server's user and root can open. Files are the command's business, so the server opens none for it.
package control

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const (
	// The socket has a directory of its own, which keeps others out from the moment that it is made.
	socketDir  = "control"
	socketName = "socket"

	// maxAddress is the longest path that a socket's address holds on every system.
	maxAddress = 103
)

// withAddress calls use with an address of the socket that is short enough.
func withAddress(dataDir string, use func(*net.UnixAddr) error) error {
	dir, err := filepath.Abs(filepath.Join(dataDir, socketDir))
	if err != nil {
		return err
	}
	if len(filepath.Join(dir, socketName)) > maxAddress {
		if runtime.GOOS != "linux" {
			return fmt.Errorf("the path of a socket holds %d bytes on this system: use a shorter data_dir", maxAddress)
		}
		d, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer d.Close()
		dir = fmt.Sprint("/proc/self/fd/", d.Fd())
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(dir, socketName)})
}

// listen replaces the socket that a killed server left. The caller holds data_dir, so it is no running server's.
func listen(dataDir string) (l *net.UnixListener, path string, err error) {
	dir := filepath.Join(dataDir, socketDir)
	path = filepath.Join(dir, socketName)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, "", err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", err
	}
	err = withAddress(dataDir, func(address *net.UnixAddr) (err error) {
		l, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	l.SetUnlinkOnClose(false) // the address may no longer lead there
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, "", errors.Join(err, l.Close())
	}
	return l, path, nil
}

func dial(dataDir string) (conn *net.UnixConn, err error) {
	err = withAddress(dataDir, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s is closed to this user: run the command as the server's user, or as root", dataDir)
	case err != nil:
		return nil, fmt.Errorf("no server answers in %s: start it, or give its data_dir with -data-dir (%w)", dataDir, err)
	}
	return conn, nil
}
