use rule any_job as find_tissue with:
    """Tell tissue from glass."""
    output:
        "work/find_tissue/{job}.npz",
    log:
        "work/logs/find_tissue/{job}.log",
    priority: 4


use rule any_job as read_outlines with:
    """Read the annotations of any format into outlines."""
    output:
        "work/read_outlines/{job}.json",
    log:
        "work/logs/read_outlines/{job}.log",
    priority: 4


use rule any_job as cut_patches with:
    """Cut patches at the working resolution."""
    input:
        tissue=study.outputs_of("find_tissue"),
        outlines=study.outputs_of("read_outlines"),
    output:
        "work/cut_patches/{job}.npy",
    log:
        "work/logs/cut_patches/{job}.log",
    priority: 4
