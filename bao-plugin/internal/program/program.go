// Package program compares the running program with the file that it was started from.
package program

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/tenantzone/tenantzone/api"
)

// File is a program's file. It stays open, so the program's bytes can still be read when another file has taken its name.
type File struct{ running *os.File }

// Open must be called as the program starts.
func Open(path string) (File, error) {
	running, err := os.Open(path)
	return File{running}, err
}

// Path is where the program was started from.
func (f File) Path() string { return f.running.Name() }

// State says what lies at Path now.
func (f File) State() (api.FileState, error) {
	present, err := os.Open(f.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return api.FileMissing, nil
	}
	if err != nil {
		return "", err
	}
	defer present.Close()
	presentSum, presentErr := checksum(present)
	runningSum, runningErr := checksum(f.running)
	if err := errors.Join(presentErr, runningErr); err != nil {
		return "", fmt.Errorf("reading the plugin's file: %w", err)
	}
	if !bytes.Equal(presentSum, runningSum) {
		return api.FileOverwritten, nil
	}
	return api.FileIntact, nil
}

// checksum leaves the file's offset alone, so several may run at once.
func checksum(file *os.File) ([]byte, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(file, 0, math.MaxInt64))
	return hash.Sum(nil), err
}
