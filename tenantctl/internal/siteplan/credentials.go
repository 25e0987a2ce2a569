package siteplan

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
)

// planCredentials gives a secret ID to an AppRole that has none. OpenBao is asked, and not the directory, so that files
// which were handed over are not made again.
func (p *planner) planCredentials(ctx context.Context, tenant declaration.Object, l *login) error {
	if p.Credentials == "" {
		return nil
	}
	if l.role != nil {
		if accessors, err := engine.List(ctx, p.client, l.rolePath+"/secret-id"); err != nil || len(accessors) > 0 {
			return err
		}
	}
	base := filepath.Join(p.Credentials, tenant.Name)
	roleFile, secretFile := base+".role-id", base+".secret-id"
	if _, err := os.Lstat(secretFile); err == nil {
		if saved, err := textfile.Read(roleFile, 1024); err != nil || strings.TrimSpace(saved) != l.roleID {
			p.refuse(tenant, "tenant %s: %s is of another AppRole, and would be lost: move it away, or name another directory", tenant.Name, secretFile)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fault.Usage("--credentials: %w", err)
	}
	files := declaration.Fields{"role_id_file": declaration.Of(roleFile), "secret_id_file": declaration.Of(secretFile)}
	p.add(Step{Action: Create, Kind: "credentials", Name: l.name, Changes: changes(nil, files), run: func(ctx context.Context) error {
		if err := os.MkdirAll(p.Credentials, 0o700); err != nil {
			return err
		}
		// The files go first, so that OpenBao never has a secret ID that nobody knows.
		secretID := rand.Text() + rand.Text()
		for _, file := range [][2]string{{roleFile, l.roleID}, {secretFile, secretID}} {
			if err := privatefile.Write(file[0], file[1]+"\n"); err != nil {
				return err
			}
		}
		return p.send(ctx, l.rolePath+"/custom-secret-id", engine.Fields{"secret_id": secretID})
	}})
	return nil
}
