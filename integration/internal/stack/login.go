package stack

import (
	"context"
	"maps"
)

// Login is an entity that logs in by an AppRole of its own.
type Login struct {
	// Client holds a token from one login, for the paths of the site's mount.
	*Client
	// Role is the AppRole's name.
	Role             string
	EntityID         string
	RoleID, SecretID string
}

// NewLogin makes an entity and its AppRole, and logs in. Its tokens have the given policy. role holds further fields of
// the AppRole, such as token_ttl. The name must be new to the site.
func (s *Site) NewLogin(ctx context.Context, name, policy string, role Fields) (*Login, error) {
	root := s.Host.Root
	l := &Login{Role: s.Mount + "-" + name}
	rolePath := "auth/approle/role/" + l.Role

	fields := Fields{"token_policies": policy}
	maps.Copy(fields, role)
	if _, err := root.Write(ctx, rolePath, fields); err != nil {
		return nil, err
	}
	roleID, err := root.Read(ctx, rolePath+"/role-id")
	if err != nil {
		return nil, err
	}
	secretID, err := root.Write(ctx, rolePath+"/secret-id", nil)
	if err != nil {
		return nil, err
	}
	l.RoleID, l.SecretID = roleID.Text("role_id"), secretID.Text("secret_id")

	// The first login makes the entity and its alias.
	session, err := s.Host.anonymous.Write(ctx, "auth/approle/login", Fields{"role_id": l.RoleID, "secret_id": l.SecretID})
	if err != nil {
		return nil, err
	}
	l.EntityID = session.Auth.EntityID
	l.Client, err = s.Client(session.Auth.ClientToken)
	return l, err
}
