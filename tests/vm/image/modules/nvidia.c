// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Stand-in for NVIDIA's module. Its names, numbers and lines follow kernel-open/nvidia/{nv,nv-pci,nv-procfs}.c in
 * NVIDIA/open-gpu-kernel-modules. What is written to one of its devices goes to the kernel's log.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/utsname.h>

#define NVIDIA_MAJOR 195
#define BANNER "NVIDIA UNIX Open Kernel Module for x86_64  " DRIVER "  Release Build"

static int NVreg_EnableGpuFirmware = 1;
module_param(NVreg_EnableGpuFirmware, int, 0444);
/* The lab's own: the kernel release on which no GPU is found. */
static char *fails_on = "";
module_param(fails_on, charp, 0444);

static struct proc_dir_entry *folder, *gpus;
static int bound;

static int show_version(struct seq_file *file, void *unused)
{
	seq_puts(file, "NVRM version: " BANNER "\n");
	return 0;
}

static int show_params(struct seq_file *file, void *unused)
{
	seq_printf(file, "EnableGpuFirmware: %d\n", NVreg_EnableGpuFirmware);
	return 0;
}

static int show_information(struct seq_file *file, void *unused)
{
	seq_printf(file, "Model: \t\t NVIDIA H100 PCIe\nBus Type: \t PCIe\nBus Location: \t %s\n"
		   "Device Minor: \t 0\nGPU Excluded:\t No\n", pci_name(file->private));
	return 0;
}

static ssize_t log_line(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char *line = memdup_user_nul(text, min_t(size_t, size, 512));

	if (IS_ERR(line))
		return PTR_ERR(line);
	pr_warn("%s\n", strim(line));
	kfree(line);
	return size;
}

static int probe(struct pci_dev *device, const struct pci_device_id *id)
{
	if (!strcmp(fails_on, utsname()->release))
		return -ENODEV;
	proc_create_single_data("information", 0444, proc_mkdir(pci_name(device), gpus), show_information, device);
	bound++;
	return 0;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .write = log_line };
static const struct pci_device_id ids[] = {
	{ PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID, PCI_ANY_ID, PCI_ANY_ID, PCI_CLASS_DISPLAY_3D << 8, ~0 },
	{ }
};
MODULE_DEVICE_TABLE(pci, ids);
static struct pci_driver driver = { .name = "nvidia", .id_table = ids, .probe = probe };

static int __init start(void)
{
	int error;

	folder = proc_mkdir("driver/nvidia", NULL);
	gpus = proc_mkdir("gpus", folder);
	error = pci_register_driver(&driver);
	if (error)
		goto remove_files;
	if (!bound) {
		pr_warn("NVRM: The NVIDIA probe routine was not called for 1 device(s).\n");
		error = -ENODEV;
		goto unregister;
	}
	error = register_chrdev(NVIDIA_MAJOR, "nvidia", &operations);
	if (error)
		goto unregister;
	proc_create_single("version", 0444, folder, show_version);
	proc_create_single("params", 0444, folder, show_params);
	pr_warn("NVRM: loading " BANNER "\n");
	return 0;

unregister:
	pci_unregister_driver(&driver);
remove_files:
	proc_remove(folder);
	return error;
}

static void __exit stop(void)
{
	unregister_chrdev(NVIDIA_MAJOR, "nvidia");
	proc_remove(folder);
	pci_unregister_driver(&driver);
}

/* What nvidia-uvm holds this module by. */
void nvUvmInterfaceRegisterGpu(void);
void nvUvmInterfaceRegisterGpu(void)
{
}
EXPORT_SYMBOL(nvUvmInterfaceRegisterGpu);

module_init(start);
module_exit(stop);
MODULE_VERSION(DRIVER);
MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("Stand-in for NVIDIA's driver");
