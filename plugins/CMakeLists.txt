# One folder and one shared object per family.
