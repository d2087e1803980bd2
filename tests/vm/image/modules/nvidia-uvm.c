// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Stand-in for nvidia-uvm: like the real one, it keeps nvidia from being unloaded. Its major number is the lab's. */
#include <linux/fs.h>
#include <linux/module.h>

#define UVM_MAJOR 510

void nvUvmInterfaceRegisterGpu(void);

static const struct file_operations operations = { .owner = THIS_MODULE };

static int __init start(void)
{
	nvUvmInterfaceRegisterGpu();
	return register_chrdev(UVM_MAJOR, "nvidia-uvm", &operations);
}

static void __exit stop(void)
{
	unregister_chrdev(UVM_MAJOR, "nvidia-uvm");
}

module_init(start);
module_exit(stop);
MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("Stand-in for nvidia-uvm");
