// Package policies builds the files of this folder into tenantctl, so that there is one copy of them.
package policies

import "embed"

// Files has one policy for each role, as ROLE.hcl. They name the mount tenant-pki and the AppRole method approle.
//
//go:embed *.hcl
var Files embed.FS
