package platform

import (
	"fmt"
	"io/fs"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

const fileDeleteChild = 0x40 // FILE_DELETE_CHILD, which package windows lacks.

// The rights that OthersMay can be asked about.
const (
	// Swap is enough to put something else in the place of a directory, or of an entry in it.
	Swap  = windows.GENERIC_ALL | windows.WRITE_DAC | windows.WRITE_OWNER | windows.DELETE | fileDeleteChild
	Write = Swap | windows.GENERIC_WRITE | windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA
	Read  = windows.GENERIC_READ | windows.FILE_READ_DATA
)

// trustedAccounts are those that stand for root, or for a file's owner.
var trustedAccounts = []string{
	"S-1-5-18",     // SYSTEM
	"S-1-5-32-544", // Administrators
	"S-1-3-4",      // OWNER RIGHTS
	"S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464", // TrustedInstaller, which owns C:\
}

func currentUser() (string, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return "", err
	}
	return user.User.Sid.String(), nil
}

// private returns the arguments that make a file for this user, the system and the administrators. inheritance is in SDDL.
func private(path, inheritance string) (*uint16, *windows.SecurityAttributes, error) {
	self, err := currentUser()
	if err != nil {
		return nil, nil, err
	}
	// P keeps the directory's own list out.
	list := fmt.Sprintf("D:P(A;%[1]s;FA;;;%[2]s)(A;%[1]s;FA;;;SY)(A;%[1]s;FA;;;BA)", inheritance, self)
	descriptor, err := windows.SecurityDescriptorFromString(list)
	if err != nil {
		return nil, nil, err
	}
	attributes := &windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(*attributes))
	name, err := windows.UTF16PtrFromString(path)
	return name, attributes, err
}

// OthersMay reports whether a user other than this one or an administrator owns a path, or is granted any of some rights to it.
func OthersMay(path string, rights windows.ACCESS_MASK) (bool, error) {
	self, err := currentUser()
	if err != nil {
		return false, err
	}
	isOther := func(sid *windows.SID) bool {
		return sid.String() != self && !slices.Contains(trustedAccounts, sid.String())
	}

	const ownerAndList = windows.OWNER_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, ownerAndList)
	if err != nil {
		return false, &fs.PathError{Op: "read the access list of", Path: path, Err: err}
	}
	if descriptor == nil {
		return true, nil // The file system keeps no access lists.
	}
	owner, _, _ := descriptor.Owner()
	list, _, _ := descriptor.DACL()
	if owner == nil || list == nil || isOther(owner) { // With no list, all may do anything.
		return true, nil
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &entry); err != nil {
			return false, err
		}
		grants := entry.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE && entry.Header.AceFlags&windows.INHERIT_ONLY_ACE == 0
		if grants && entry.Mask&rights != 0 && isOther((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
			return true, nil
		}
	}
	return false, nil
}
