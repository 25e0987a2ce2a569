package siteinit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

// The files of the folder. Only the two of the login are secret.
const (
	corefileFile    = "Corefile"
	roleIDFile      = "role-id"
	secretIDFile    = "secret-id"
	openBaoCAFile   = "openbao-ca.pem"
	unboundFile     = "unbound.conf"
	bindFile        = "bind.conf"
	bindOptionsFile = "bind-options.conf"
	bindAliasesFile = "tenants-aliases.db" // The engine's text for BIND names it.
	csrFile         = "tenant-ca.csr"
	clientCSRFile   = "client-ca.csr"
	rootFile        = "root.pem"
)

// maxFileBytes is more than the resolver's configuration for the largest site takes.
const maxFileBytes = 64 << 20

func (p *pass) inFolder(name string) string { return filepath.Join(p.Dir, name) }

// exists counts what cannot be examined, so that it is not overwritten.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// ensureFolder is the first step, so that a user who may not write there finds out before OpenBao is changed.
func (p *pass) ensureFolder(context.Context) error {
	info, err := os.Stat(p.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p.do("make the folder "+p.Dir, func() error { return os.MkdirAll(p.Dir, 0o755) })
	case err != nil:
		return fault.Usage("--dir: %w", err)
	case !info.IsDir():
		return fault.Usage("--dir: %s is a file: name a directory", p.Dir)
	}
	return nil
}

// read returns "" for a file that the folder lacks.
func (p *pass) read(name string) (string, error) {
	if !exists(p.inFolder(name)) {
		return "", nil
	}
	return textfile.ReadFile(p.inFolder(name), maxFileBytes)
}

// write is for a file that holds no secret. The servers that read it run as users of their own.
func (p *pass) write(name, text string) error {
	path := p.inFolder(name)
	return p.do("write "+path, func() error {
		return platform.Replace(path, []byte(text), 0o644)
	})
}

// writeOnce leaves a file that exists alone, since the operator may have edited it.
func (p *pass) writeOnce(name, text string) error {
	saved, err := p.read(name)
	switch {
	case err != nil:
		return err
	case saved == "":
		return p.write(name, text)
	case saved != text:
		p.note("%s differs from what these flags would give, and was kept.", p.inFolder(name))
	}
	return nil
}

func (p *pass) ensureResolverFiles(ctx context.Context) error {
	var unbound, bind api.Delegations
	if !p.poolChanges {
		var unboundErr, bindErr error
		unbound, unboundErr = p.client.Delegations(ctx, api.DelegationsRequest{Format: "unbound", Pool: p.pool.Name})
		bind, bindErr = p.client.Delegations(ctx, api.DelegationsRequest{Format: "bind", Pool: p.pool.Name})
		if err := errors.Join(unboundErr, bindErr); err != nil {
			return err
		}
	}
	if len(p.pool.SiteZones) == 0 {
		p.note("The pool %s has no site zones, so the resolver's files go out of date with each new tenant.", p.pool.Name)
	}
	err := errors.Join(
		p.refresh(unboundFile, "#", unbound.Config), p.refresh(bindFile, "#", bind.Config), p.refresh(bindOptionsFile, "#", bind.Options),
	)
	if err != nil || bind.Aliases == "" {
		return err
	}
	return p.refresh(bindAliasesFile, ";", bind.Aliases)
}

// refresh keeps a file of the engine's text up to date. comment is what starts a comment in it.
func (p *pass) refresh(name, comment, text string) error {
	mark := comment + " For the pool " + p.pool.Name + ". tenantctl site init replaces this file, unless you remove this line.\n"
	saved, err := p.read(name)
	switch {
	case err != nil:
		return err
	case saved != "" && !strings.HasPrefix(saved, mark):
		p.note("%s is not what site init wrote for the pool %s, and was kept.", p.inFolder(name), p.pool.Name)
	case saved != mark+text:
		return p.write(name, mark+text)
	}
	return nil
}
