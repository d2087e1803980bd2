// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Stand-in for nouveau, which cannot bind a device that has no memory regions. It claims what Linux's
 * drivers/gpu/drm/nouveau/nouveau_drm.c claims: every display controller of NVIDIA's.
 */
#include <linux/module.h>
#include <linux/pci.h>

static int probe(struct pci_dev *device, const struct pci_device_id *id)
{
	return 0;
}

static const struct pci_device_id ids[] = {
	{ PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID, PCI_ANY_ID, PCI_ANY_ID, PCI_BASE_CLASS_DISPLAY << 16, 0xff << 16 },
	{ }
};
MODULE_DEVICE_TABLE(pci, ids);
static struct pci_driver nouveau = { .name = "nouveau", .id_table = ids, .probe = probe };

module_pci_driver(nouveau);
MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("Stand-in for nouveau");
