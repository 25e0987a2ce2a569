package platform

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// CreatePrivate makes a file that must not exist yet, and that only this user, the system and the administrators can open.
func CreatePrivate(path string) (*os.File, error) {
	name, attributes, err := private(path, "")
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, attributes, windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// MakePrivateDir is CreatePrivate for a directory. What is made in it inherits its access list.
func MakePrivateDir(path string) error {
	name, attributes, err := private(path, "OICI")
	if err != nil {
		return err
	}
	if err := windows.CreateDirectory(name, attributes); err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

// Replace writes a file whole or not at all. With any mode but PrivateMode, it has the access list of its directory.
func Replace(path string, data []byte, mode fs.FileMode) error {
	create := CreatePrivate
	if mode != PrivateMode {
		create = os.Create
	}
	draft, err := create(path + "." + rand.Text())
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// ReplacePrivate is Replace for a secret.
func ReplacePrivate(path string, data []byte) error { return Replace(path, data, PrivateMode) }

// IsPrivate reports whether a file is closed to other users.
func IsPrivate(path string, _ fs.FileInfo) bool {
	open, err := OthersMay(path, Read|Write)
	return err == nil && !open
}
