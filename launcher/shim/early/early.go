// Package early runs [shim.Main] as the program starts. Go initialises this package before those that need the
// network, so a shim, of which every job has one, does not pay for them.
package early

import "github.com/ferro-launch/ferro/launcher/shim"

func init() { shim.Main() }
