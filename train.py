"""accelerate launch train.py [RECIPE.yaml] --train_file FILE --output_dir FOLDER [--flag value ...]"""

from compm.training.run import main

if __name__ == "__main__":
    main()
